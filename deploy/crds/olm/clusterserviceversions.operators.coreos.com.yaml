# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterserviceversions.operators.coreos.com
spec:
  group: operators.coreos.com
  names:
    categories:
    - olm
    kind: ClusterServiceVersion
    listKind: ClusterServiceVersionList
    plural: clusterserviceversions
    shortNames:
    - csv
    - csvs
    singular: clusterserviceversion
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.displayName
      name: Display
      type: string
    - jsonPath: .spec.version
      name: Version
      type: string
    - jsonPath: .spec.release
      name: Release
      type: string
    - jsonPath: .spec.replaces
      name: Replaces
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: "One version of an operator: the APIs that it owns and needs, its rights, and the Deployments that run it."
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What is wanted.
            properties:
              annotations:
                additionalProperties:
                  type: string
                description: Annotations for consoles. They are put on no object.
                type: object
              apiservicedefinitions:
                description: The aggregated APIs that the operator serves or needs.
                properties:
                  owned:
                    description: Those that this operator serves.
                    items:
                      description: One kind of an aggregated API.
                      properties:
                        actionDescriptors:
                          description: Actions that consoles offer.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        containerPort:
                          description: The port that it is served on; 443 if left out.
                          format: int32
                          type: integer
                        deploymentName:
                          description: The Deployment of the install strategy that serves it.
                          type: string
                        description:
                          description: What the API is for.
                          type: string
                        displayName:
                          description: The name shown to people.
                          type: string
                        group:
                          description: The API group.
                          type: string
                        kind:
                          description: The kind of its objects.
                          type: string
                        name:
                          description: The resource's plural.
                          type: string
                        resources:
                          description: The kinds that the operator creates for each object.
                          items:
                            description: A kind that an operator creates.
                            properties:
                              kind:
                                description: The kind.
                                type: string
                              name:
                                description: The CRD's name, or empty for a built-in kind.
                                type: string
                              version:
                                description: Its API version.
                                type: string
                            required:
                            - name
                            - kind
                            - version
                            type: object
                          type: array
                        specDescriptors:
                          description: How consoles show spec fields.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        statusDescriptors:
                          description: How consoles show status fields.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        version:
                          description: The API version.
                          type: string
                      required:
                      - name
                      - group
                      - version
                      - kind
                      type: object
                    type: array
                  required:
                    description: Those that something else must serve.
                    items:
                      description: One kind of an aggregated API.
                      properties:
                        actionDescriptors:
                          description: Actions that consoles offer.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        containerPort:
                          description: The port that it is served on; 443 if left out.
                          format: int32
                          type: integer
                        deploymentName:
                          description: The Deployment of the install strategy that serves it.
                          type: string
                        description:
                          description: What the API is for.
                          type: string
                        displayName:
                          description: The name shown to people.
                          type: string
                        group:
                          description: The API group.
                          type: string
                        kind:
                          description: The kind of its objects.
                          type: string
                        name:
                          description: The resource's plural.
                          type: string
                        resources:
                          description: The kinds that the operator creates for each object.
                          items:
                            description: A kind that an operator creates.
                            properties:
                              kind:
                                description: The kind.
                                type: string
                              name:
                                description: The CRD's name, or empty for a built-in kind.
                                type: string
                              version:
                                description: Its API version.
                                type: string
                            required:
                            - name
                            - kind
                            - version
                            type: object
                          type: array
                        specDescriptors:
                          description: How consoles show spec fields.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        statusDescriptors:
                          description: How consoles show status fields.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        version:
                          description: The API version.
                          type: string
                      required:
                      - name
                      - group
                      - version
                      - kind
                      type: object
                    type: array
                type: object
              cleanup:
                description: Stored, but not acted on.
                properties:
                  enabled:
                    description: Whether the author asks for it.
                    type: boolean
                required:
                - enabled
                type: object
              customresourcedefinitions:
                description: The CRDs that the operator owns or needs.
                properties:
                  owned:
                    description: Those whose objects this operator manages.
                    items:
                      description: One version of a CRD.
                      properties:
                        actionDescriptors:
                          description: Actions that consoles offer.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        description:
                          description: What the API is for.
                          type: string
                        displayName:
                          description: The name shown to people.
                          type: string
                        kind:
                          description: The kind of its objects.
                          type: string
                        name:
                          description: "The CRD's full name: its plural, a dot and its group."
                          type: string
                        resources:
                          description: The kinds that the operator creates for each object.
                          items:
                            description: A kind that an operator creates.
                            properties:
                              kind:
                                description: The kind.
                                type: string
                              name:
                                description: The CRD's name, or empty for a built-in kind.
                                type: string
                              version:
                                description: Its API version.
                                type: string
                            required:
                            - name
                            - kind
                            - version
                            type: object
                          type: array
                        specDescriptors:
                          description: How consoles show spec fields.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        statusDescriptors:
                          description: How consoles show status fields.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        version:
                          description: A version that the CRD must serve.
                          type: string
                      required:
                      - name
                      - version
                      - kind
                      type: object
                    type: array
                  required:
                    description: Those that something else must provide.
                    items:
                      description: One version of a CRD.
                      properties:
                        actionDescriptors:
                          description: Actions that consoles offer.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        description:
                          description: What the API is for.
                          type: string
                        displayName:
                          description: The name shown to people.
                          type: string
                        kind:
                          description: The kind of its objects.
                          type: string
                        name:
                          description: "The CRD's full name: its plural, a dot and its group."
                          type: string
                        resources:
                          description: The kinds that the operator creates for each object.
                          items:
                            description: A kind that an operator creates.
                            properties:
                              kind:
                                description: The kind.
                                type: string
                              name:
                                description: The CRD's name, or empty for a built-in kind.
                                type: string
                              version:
                                description: Its API version.
                                type: string
                            required:
                            - name
                            - kind
                            - version
                            type: object
                          type: array
                        specDescriptors:
                          description: How consoles show spec fields.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        statusDescriptors:
                          description: How consoles show status fields.
                          items:
                            description: A hint for consoles about one field or action.
                            properties:
                              description:
                                description: What the field means.
                                type: string
                              displayName:
                                description: The name shown to people.
                                type: string
                              path:
                                description: The dotted path of the field.
                                type: string
                              value:
                                description: A value for the widget, in base64.
                                format: byte
                                type: string
                              x-descriptors:
                                description: The widgets that suit it.
                                items:
                                  type: string
                                type: array
                            required:
                            - path
                            type: object
                          type: array
                        version:
                          description: A version that the CRD must serve.
                          type: string
                      required:
                      - name
                      - version
                      - kind
                      type: object
                    type: array
                type: object
              description:
                description: What the operator does, in Markdown.
                type: string
              displayName:
                description: The operator's name as shown to people.
                type: string
              icon:
                description: Logos for consoles.
                items:
                  description: An inline picture.
                  properties:
                    base64data:
                      description: The picture, in base64.
                      type: string
                    mediatype:
                      description: Its media type, such as image/png.
                      type: string
                  required:
                  - base64data
                  - mediatype
                  type: object
                type: array
              install:
                description: How the operator runs.
                properties:
                  spec:
                    description: The Deployments and the rights that they need.
                    properties:
                      clusterPermissions:
                        description: Rights needed across the cluster.
                        items:
                          description: Rights that one ServiceAccount needs.
                          properties:
                            rules:
                              description: What it must be allowed to do.
                              items:
                                properties:
                                  apiGroups:
                                    items:
                                      type: string
                                    type: array
                                  nonResourceURLs:
                                    items:
                                      type: string
                                    type: array
                                  resourceNames:
                                    items:
                                      type: string
                                    type: array
                                  resources:
                                    items:
                                      type: string
                                    type: array
                                  verbs:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - verbs
                                type: object
                              type: array
                            serviceAccountName:
                              description: The ServiceAccount, in the operator's namespace.
                              type: string
                          required:
                          - serviceAccountName
                          - rules
                          type: object
                        type: array
                      deployments:
                        description: The Deployments to keep running.
                        items:
                          description: One Deployment of an operator.
                          properties:
                            label:
                              additionalProperties:
                                type: string
                              description: Labels for the Deployment itself.
                              type: object
                            name:
                              description: The Deployment's name.
                              type: string
                            spec:
                              description: >-
                                The spec of an apps/v1 Deployment. Fields that this schema does not list are
                                kept.
                              properties:
                                minReadySeconds:
                                  format: int32
                                  type: integer
                                paused:
                                  type: boolean
                                progressDeadlineSeconds:
                                  format: int32
                                  type: integer
                                replicas:
                                  format: int32
                                  type: integer
                                revisionHistoryLimit:
                                  format: int32
                                  type: integer
                                selector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                        x-kubernetes-preserve-unknown-fields: true
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                strategy:
                                  properties:
                                    rollingUpdate:
                                      properties:
                                        maxSurge:
                                          x-kubernetes-int-or-string: true
                                        maxUnavailable:
                                          x-kubernetes-int-or-string: true
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    type:
                                      type: string
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                template:
                                  properties:
                                    metadata:
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                    spec:
                                      properties:
                                        activeDeadlineSeconds:
                                          format: int64
                                          type: integer
                                        affinity:
                                          properties:
                                            nodeAffinity:
                                              properties:
                                                preferredDuringSchedulingIgnoredDuringExecution:
                                                  items:
                                                    properties:
                                                      preference:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          matchFields:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      weight:
                                                        format: int32
                                                        type: integer
                                                    required:
                                                    - preference
                                                    - weight
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type: array
                                                requiredDuringSchedulingIgnoredDuringExecution:
                                                  properties:
                                                    nodeSelectorTerms:
                                                      items:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          matchFields:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      type: array
                                                  required:
                                                  - nodeSelectorTerms
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                            podAffinity:
                                              properties:
                                                preferredDuringSchedulingIgnoredDuringExecution:
                                                  items:
                                                    properties:
                                                      podAffinityTerm:
                                                        properties:
                                                          labelSelector:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                type: array
                                                              matchLabels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          matchLabelKeys:
                                                            items:
                                                              type: string
                                                            type: array
                                                          mismatchLabelKeys:
                                                            items:
                                                              type: string
                                                            type: array
                                                          namespaceSelector:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                type: array
                                                              matchLabels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          namespaces:
                                                            items:
                                                              type: string
                                                            type: array
                                                          topologyKey:
                                                            type: string
                                                        required:
                                                        - topologyKey
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      weight:
                                                        format: int32
                                                        type: integer
                                                    required:
                                                    - podAffinityTerm
                                                    - weight
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type: array
                                                requiredDuringSchedulingIgnoredDuringExecution:
                                                  items:
                                                    properties:
                                                      labelSelector:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          matchLabels:
                                                            additionalProperties:
                                                              type: string
                                                            type: object
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      matchLabelKeys:
                                                        items:
                                                          type: string
                                                        type: array
                                                      mismatchLabelKeys:
                                                        items:
                                                          type: string
                                                        type: array
                                                      namespaceSelector:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          matchLabels:
                                                            additionalProperties:
                                                              type: string
                                                            type: object
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      namespaces:
                                                        items:
                                                          type: string
                                                        type: array
                                                      topologyKey:
                                                        type: string
                                                    required:
                                                    - topologyKey
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type: array
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                            podAntiAffinity:
                                              properties:
                                                preferredDuringSchedulingIgnoredDuringExecution:
                                                  items:
                                                    properties:
                                                      podAffinityTerm:
                                                        properties:
                                                          labelSelector:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                type: array
                                                              matchLabels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          matchLabelKeys:
                                                            items:
                                                              type: string
                                                            type: array
                                                          mismatchLabelKeys:
                                                            items:
                                                              type: string
                                                            type: array
                                                          namespaceSelector:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                type: array
                                                              matchLabels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          namespaces:
                                                            items:
                                                              type: string
                                                            type: array
                                                          topologyKey:
                                                            type: string
                                                        required:
                                                        - topologyKey
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      weight:
                                                        format: int32
                                                        type: integer
                                                    required:
                                                    - podAffinityTerm
                                                    - weight
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type: array
                                                requiredDuringSchedulingIgnoredDuringExecution:
                                                  items:
                                                    properties:
                                                      labelSelector:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          matchLabels:
                                                            additionalProperties:
                                                              type: string
                                                            type: object
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      matchLabelKeys:
                                                        items:
                                                          type: string
                                                        type: array
                                                      mismatchLabelKeys:
                                                        items:
                                                          type: string
                                                        type: array
                                                      namespaceSelector:
                                                        properties:
                                                          matchExpressions:
                                                            items:
                                                              properties:
                                                                key:
                                                                  type: string
                                                                operator:
                                                                  type: string
                                                                values:
                                                                  items:
                                                                    type: string
                                                                  type: array
                                                              required:
                                                              - key
                                                              - operator
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          matchLabels:
                                                            additionalProperties:
                                                              type: string
                                                            type: object
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      namespaces:
                                                        items:
                                                          type: string
                                                        type: array
                                                      topologyKey:
                                                        type: string
                                                    required:
                                                    - topologyKey
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  type: array
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        automountServiceAccountToken:
                                          type: boolean
                                        containers:
                                          items:
                                            properties:
                                              args:
                                                items:
                                                  type: string
                                                type: array
                                              command:
                                                items:
                                                  type: string
                                                type: array
                                              env:
                                                items:
                                                  properties:
                                                    name:
                                                      type: string
                                                    value:
                                                      type: string
                                                    valueFrom:
                                                      properties:
                                                        configMapKeyRef:
                                                          properties:
                                                            key:
                                                              type: string
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          required:
                                                          - key
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        fieldRef:
                                                          properties:
                                                            apiVersion:
                                                              type: string
                                                            fieldPath:
                                                              type: string
                                                          required:
                                                          - fieldPath
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        fileKeyRef:
                                                          properties:
                                                            key:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                            path:
                                                              type: string
                                                            volumeName:
                                                              type: string
                                                          required:
                                                          - key
                                                          - path
                                                          - volumeName
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        resourceFieldRef:
                                                          properties:
                                                            containerName:
                                                              type: string
                                                            divisor:
                                                              pattern: >-
                                                                ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                              x-kubernetes-int-or-string: true
                                                            resource:
                                                              type: string
                                                          required:
                                                          - resource
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        secretKeyRef:
                                                          properties:
                                                            key:
                                                              type: string
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          required:
                                                          - key
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                  required:
                                                  - name
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              envFrom:
                                                items:
                                                  properties:
                                                    configMapRef:
                                                      properties:
                                                        name:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    prefix:
                                                      type: string
                                                    secretRef:
                                                      properties:
                                                        name:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              image:
                                                type: string
                                              imagePullPolicy:
                                                type: string
                                              lifecycle:
                                                properties:
                                                  postStart:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      sleep:
                                                        properties:
                                                          seconds:
                                                            format: int64
                                                            type: integer
                                                        required:
                                                        - seconds
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  preStop:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      sleep:
                                                        properties:
                                                          seconds:
                                                            format: int64
                                                            type: integer
                                                        required:
                                                        - seconds
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  stopSignal:
                                                    type: string
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              livenessProbe:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  failureThreshold:
                                                    format: int32
                                                    type: integer
                                                  grpc:
                                                    properties:
                                                      port:
                                                        format: int32
                                                        type: integer
                                                      service:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  initialDelaySeconds:
                                                    format: int32
                                                    type: integer
                                                  periodSeconds:
                                                    format: int32
                                                    type: integer
                                                  successThreshold:
                                                    format: int32
                                                    type: integer
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  terminationGracePeriodSeconds:
                                                    format: int64
                                                    type: integer
                                                  timeoutSeconds:
                                                    format: int32
                                                    type: integer
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              name:
                                                type: string
                                              ports:
                                                items:
                                                  properties:
                                                    containerPort:
                                                      format: int32
                                                      type: integer
                                                    hostIP:
                                                      type: string
                                                    hostPort:
                                                      format: int32
                                                      type: integer
                                                    name:
                                                      type: string
                                                    protocol:
                                                      default: TCP
                                                      type: string
                                                  required:
                                                  - containerPort
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              readinessProbe:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  failureThreshold:
                                                    format: int32
                                                    type: integer
                                                  grpc:
                                                    properties:
                                                      port:
                                                        format: int32
                                                        type: integer
                                                      service:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  initialDelaySeconds:
                                                    format: int32
                                                    type: integer
                                                  periodSeconds:
                                                    format: int32
                                                    type: integer
                                                  successThreshold:
                                                    format: int32
                                                    type: integer
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  terminationGracePeriodSeconds:
                                                    format: int64
                                                    type: integer
                                                  timeoutSeconds:
                                                    format: int32
                                                    type: integer
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              resizePolicy:
                                                items:
                                                  properties:
                                                    resourceName:
                                                      type: string
                                                    restartPolicy:
                                                      type: string
                                                  required:
                                                  - resourceName
                                                  - restartPolicy
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              resources:
                                                properties:
                                                  claims:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        request:
                                                          type: string
                                                      required:
                                                      - name
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: array
                                                  limits:
                                                    additionalProperties:
                                                      pattern: >-
                                                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                      x-kubernetes-int-or-string: true
                                                    type: object
                                                  requests:
                                                    additionalProperties:
                                                      pattern: >-
                                                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                      x-kubernetes-int-or-string: true
                                                    type: object
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              restartPolicy:
                                                type: string
                                              restartPolicyRules:
                                                items:
                                                  properties:
                                                    action:
                                                      type: string
                                                    exitCodes:
                                                      properties:
                                                        operator:
                                                          type: string
                                                        values:
                                                          items:
                                                            format: int32
                                                            type: integer
                                                          type: array
                                                      required:
                                                      - operator
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                  required:
                                                  - action
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              securityContext:
                                                properties:
                                                  allowPrivilegeEscalation:
                                                    type: boolean
                                                  appArmorProfile:
                                                    properties:
                                                      localhostProfile:
                                                        type: string
                                                      type:
                                                        type: string
                                                    required:
                                                    - type
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  capabilities:
                                                    properties:
                                                      add:
                                                        items:
                                                          type: string
                                                        type: array
                                                      drop:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  privileged:
                                                    type: boolean
                                                  procMount:
                                                    type: string
                                                  readOnlyRootFilesystem:
                                                    type: boolean
                                                  runAsGroup:
                                                    format: int64
                                                    type: integer
                                                  runAsNonRoot:
                                                    type: boolean
                                                  runAsUser:
                                                    format: int64
                                                    type: integer
                                                  seLinuxOptions:
                                                    properties:
                                                      level:
                                                        type: string
                                                      role:
                                                        type: string
                                                      type:
                                                        type: string
                                                      user:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  seccompProfile:
                                                    properties:
                                                      localhostProfile:
                                                        type: string
                                                      type:
                                                        type: string
                                                    required:
                                                    - type
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  windowsOptions:
                                                    properties:
                                                      gmsaCredentialSpec:
                                                        type: string
                                                      gmsaCredentialSpecName:
                                                        type: string
                                                      hostProcess:
                                                        type: boolean
                                                      runAsUserName:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              startupProbe:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  failureThreshold:
                                                    format: int32
                                                    type: integer
                                                  grpc:
                                                    properties:
                                                      port:
                                                        format: int32
                                                        type: integer
                                                      service:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  initialDelaySeconds:
                                                    format: int32
                                                    type: integer
                                                  periodSeconds:
                                                    format: int32
                                                    type: integer
                                                  successThreshold:
                                                    format: int32
                                                    type: integer
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  terminationGracePeriodSeconds:
                                                    format: int64
                                                    type: integer
                                                  timeoutSeconds:
                                                    format: int32
                                                    type: integer
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              stdin:
                                                type: boolean
                                              stdinOnce:
                                                type: boolean
                                              terminationMessagePath:
                                                type: string
                                              terminationMessagePolicy:
                                                type: string
                                              tty:
                                                type: boolean
                                              volumeDevices:
                                                items:
                                                  properties:
                                                    devicePath:
                                                      type: string
                                                    name:
                                                      type: string
                                                  required:
                                                  - devicePath
                                                  - name
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              volumeMounts:
                                                items:
                                                  properties:
                                                    mountPath:
                                                      type: string
                                                    mountPropagation:
                                                      type: string
                                                    name:
                                                      type: string
                                                    readOnly:
                                                      type: boolean
                                                    recursiveReadOnly:
                                                      type: string
                                                    subPath:
                                                      type: string
                                                    subPathExpr:
                                                      type: string
                                                  required:
                                                  - mountPath
                                                  - name
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              workingDir:
                                                type: string
                                            required:
                                            - name
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        dnsConfig:
                                          properties:
                                            nameservers:
                                              items:
                                                type: string
                                              type: array
                                            options:
                                              items:
                                                properties:
                                                  name:
                                                    type: string
                                                  value:
                                                    type: string
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              type: array
                                            searches:
                                              items:
                                                type: string
                                              type: array
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        dnsPolicy:
                                          type: string
                                        enableServiceLinks:
                                          type: boolean
                                        ephemeralContainers:
                                          items:
                                            properties:
                                              args:
                                                items:
                                                  type: string
                                                type: array
                                              command:
                                                items:
                                                  type: string
                                                type: array
                                              env:
                                                items:
                                                  properties:
                                                    name:
                                                      type: string
                                                    value:
                                                      type: string
                                                    valueFrom:
                                                      properties:
                                                        configMapKeyRef:
                                                          properties:
                                                            key:
                                                              type: string
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          required:
                                                          - key
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        fieldRef:
                                                          properties:
                                                            apiVersion:
                                                              type: string
                                                            fieldPath:
                                                              type: string
                                                          required:
                                                          - fieldPath
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        fileKeyRef:
                                                          properties:
                                                            key:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                            path:
                                                              type: string
                                                            volumeName:
                                                              type: string
                                                          required:
                                                          - key
                                                          - path
                                                          - volumeName
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        resourceFieldRef:
                                                          properties:
                                                            containerName:
                                                              type: string
                                                            divisor:
                                                              pattern: >-
                                                                ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                              x-kubernetes-int-or-string: true
                                                            resource:
                                                              type: string
                                                          required:
                                                          - resource
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        secretKeyRef:
                                                          properties:
                                                            key:
                                                              type: string
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          required:
                                                          - key
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                  required:
                                                  - name
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              envFrom:
                                                items:
                                                  properties:
                                                    configMapRef:
                                                      properties:
                                                        name:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    prefix:
                                                      type: string
                                                    secretRef:
                                                      properties:
                                                        name:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              image:
                                                type: string
                                              imagePullPolicy:
                                                type: string
                                              lifecycle:
                                                properties:
                                                  postStart:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      sleep:
                                                        properties:
                                                          seconds:
                                                            format: int64
                                                            type: integer
                                                        required:
                                                        - seconds
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  preStop:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      sleep:
                                                        properties:
                                                          seconds:
                                                            format: int64
                                                            type: integer
                                                        required:
                                                        - seconds
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  stopSignal:
                                                    type: string
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              livenessProbe:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  failureThreshold:
                                                    format: int32
                                                    type: integer
                                                  grpc:
                                                    properties:
                                                      port:
                                                        format: int32
                                                        type: integer
                                                      service:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  initialDelaySeconds:
                                                    format: int32
                                                    type: integer
                                                  periodSeconds:
                                                    format: int32
                                                    type: integer
                                                  successThreshold:
                                                    format: int32
                                                    type: integer
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  terminationGracePeriodSeconds:
                                                    format: int64
                                                    type: integer
                                                  timeoutSeconds:
                                                    format: int32
                                                    type: integer
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              name:
                                                type: string
                                              ports:
                                                items:
                                                  properties:
                                                    containerPort:
                                                      format: int32
                                                      type: integer
                                                    hostIP:
                                                      type: string
                                                    hostPort:
                                                      format: int32
                                                      type: integer
                                                    name:
                                                      type: string
                                                    protocol:
                                                      default: TCP
                                                      type: string
                                                  required:
                                                  - containerPort
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              readinessProbe:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  failureThreshold:
                                                    format: int32
                                                    type: integer
                                                  grpc:
                                                    properties:
                                                      port:
                                                        format: int32
                                                        type: integer
                                                      service:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  initialDelaySeconds:
                                                    format: int32
                                                    type: integer
                                                  periodSeconds:
                                                    format: int32
                                                    type: integer
                                                  successThreshold:
                                                    format: int32
                                                    type: integer
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  terminationGracePeriodSeconds:
                                                    format: int64
                                                    type: integer
                                                  timeoutSeconds:
                                                    format: int32
                                                    type: integer
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              resizePolicy:
                                                items:
                                                  properties:
                                                    resourceName:
                                                      type: string
                                                    restartPolicy:
                                                      type: string
                                                  required:
                                                  - resourceName
                                                  - restartPolicy
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              resources:
                                                properties:
                                                  claims:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        request:
                                                          type: string
                                                      required:
                                                      - name
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: array
                                                  limits:
                                                    additionalProperties:
                                                      pattern: >-
                                                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                      x-kubernetes-int-or-string: true
                                                    type: object
                                                  requests:
                                                    additionalProperties:
                                                      pattern: >-
                                                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                      x-kubernetes-int-or-string: true
                                                    type: object
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              restartPolicy:
                                                type: string
                                              restartPolicyRules:
                                                items:
                                                  properties:
                                                    action:
                                                      type: string
                                                    exitCodes:
                                                      properties:
                                                        operator:
                                                          type: string
                                                        values:
                                                          items:
                                                            format: int32
                                                            type: integer
                                                          type: array
                                                      required:
                                                      - operator
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                  required:
                                                  - action
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              securityContext:
                                                properties:
                                                  allowPrivilegeEscalation:
                                                    type: boolean
                                                  appArmorProfile:
                                                    properties:
                                                      localhostProfile:
                                                        type: string
                                                      type:
                                                        type: string
                                                    required:
                                                    - type
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  capabilities:
                                                    properties:
                                                      add:
                                                        items:
                                                          type: string
                                                        type: array
                                                      drop:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  privileged:
                                                    type: boolean
                                                  procMount:
                                                    type: string
                                                  readOnlyRootFilesystem:
                                                    type: boolean
                                                  runAsGroup:
                                                    format: int64
                                                    type: integer
                                                  runAsNonRoot:
                                                    type: boolean
                                                  runAsUser:
                                                    format: int64
                                                    type: integer
                                                  seLinuxOptions:
                                                    properties:
                                                      level:
                                                        type: string
                                                      role:
                                                        type: string
                                                      type:
                                                        type: string
                                                      user:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  seccompProfile:
                                                    properties:
                                                      localhostProfile:
                                                        type: string
                                                      type:
                                                        type: string
                                                    required:
                                                    - type
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  windowsOptions:
                                                    properties:
                                                      gmsaCredentialSpec:
                                                        type: string
                                                      gmsaCredentialSpecName:
                                                        type: string
                                                      hostProcess:
                                                        type: boolean
                                                      runAsUserName:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              startupProbe:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  failureThreshold:
                                                    format: int32
                                                    type: integer
                                                  grpc:
                                                    properties:
                                                      port:
                                                        format: int32
                                                        type: integer
                                                      service:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  initialDelaySeconds:
                                                    format: int32
                                                    type: integer
                                                  periodSeconds:
                                                    format: int32
                                                    type: integer
                                                  successThreshold:
                                                    format: int32
                                                    type: integer
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  terminationGracePeriodSeconds:
                                                    format: int64
                                                    type: integer
                                                  timeoutSeconds:
                                                    format: int32
                                                    type: integer
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              stdin:
                                                type: boolean
                                              stdinOnce:
                                                type: boolean
                                              targetContainerName:
                                                type: string
                                              terminationMessagePath:
                                                type: string
                                              terminationMessagePolicy:
                                                type: string
                                              tty:
                                                type: boolean
                                              volumeDevices:
                                                items:
                                                  properties:
                                                    devicePath:
                                                      type: string
                                                    name:
                                                      type: string
                                                  required:
                                                  - devicePath
                                                  - name
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              volumeMounts:
                                                items:
                                                  properties:
                                                    mountPath:
                                                      type: string
                                                    mountPropagation:
                                                      type: string
                                                    name:
                                                      type: string
                                                    readOnly:
                                                      type: boolean
                                                    recursiveReadOnly:
                                                      type: string
                                                    subPath:
                                                      type: string
                                                    subPathExpr:
                                                      type: string
                                                  required:
                                                  - mountPath
                                                  - name
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              workingDir:
                                                type: string
                                            required:
                                            - name
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        hostAliases:
                                          items:
                                            properties:
                                              hostnames:
                                                items:
                                                  type: string
                                                type: array
                                              ip:
                                                type: string
                                            required:
                                            - ip
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        hostIPC:
                                          type: boolean
                                        hostNetwork:
                                          type: boolean
                                        hostPID:
                                          type: boolean
                                        hostUsers:
                                          type: boolean
                                        hostname:
                                          type: string
                                        hostnameOverride:
                                          type: string
                                        imagePullSecrets:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        initContainers:
                                          items:
                                            properties:
                                              args:
                                                items:
                                                  type: string
                                                type: array
                                              command:
                                                items:
                                                  type: string
                                                type: array
                                              env:
                                                items:
                                                  properties:
                                                    name:
                                                      type: string
                                                    value:
                                                      type: string
                                                    valueFrom:
                                                      properties:
                                                        configMapKeyRef:
                                                          properties:
                                                            key:
                                                              type: string
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          required:
                                                          - key
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        fieldRef:
                                                          properties:
                                                            apiVersion:
                                                              type: string
                                                            fieldPath:
                                                              type: string
                                                          required:
                                                          - fieldPath
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        fileKeyRef:
                                                          properties:
                                                            key:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                            path:
                                                              type: string
                                                            volumeName:
                                                              type: string
                                                          required:
                                                          - key
                                                          - path
                                                          - volumeName
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        resourceFieldRef:
                                                          properties:
                                                            containerName:
                                                              type: string
                                                            divisor:
                                                              pattern: >-
                                                                ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                              x-kubernetes-int-or-string: true
                                                            resource:
                                                              type: string
                                                          required:
                                                          - resource
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        secretKeyRef:
                                                          properties:
                                                            key:
                                                              type: string
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          required:
                                                          - key
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                  required:
                                                  - name
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              envFrom:
                                                items:
                                                  properties:
                                                    configMapRef:
                                                      properties:
                                                        name:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    prefix:
                                                      type: string
                                                    secretRef:
                                                      properties:
                                                        name:
                                                          type: string
                                                        optional:
                                                          type: boolean
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              image:
                                                type: string
                                              imagePullPolicy:
                                                type: string
                                              lifecycle:
                                                properties:
                                                  postStart:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      sleep:
                                                        properties:
                                                          seconds:
                                                            format: int64
                                                            type: integer
                                                        required:
                                                        - seconds
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  preStop:
                                                    properties:
                                                      exec:
                                                        properties:
                                                          command:
                                                            items:
                                                              type: string
                                                            type: array
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      httpGet:
                                                        properties:
                                                          host:
                                                            type: string
                                                          httpHeaders:
                                                            items:
                                                              properties:
                                                                name:
                                                                  type: string
                                                                value:
                                                                  type: string
                                                              required:
                                                              - name
                                                              - value
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            type: array
                                                          path:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                          scheme:
                                                            type: string
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      sleep:
                                                        properties:
                                                          seconds:
                                                            format: int64
                                                            type: integer
                                                        required:
                                                        - seconds
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      tcpSocket:
                                                        properties:
                                                          host:
                                                            type: string
                                                          port:
                                                            x-kubernetes-int-or-string: true
                                                        required:
                                                        - port
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  stopSignal:
                                                    type: string
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              livenessProbe:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  failureThreshold:
                                                    format: int32
                                                    type: integer
                                                  grpc:
                                                    properties:
                                                      port:
                                                        format: int32
                                                        type: integer
                                                      service:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  initialDelaySeconds:
                                                    format: int32
                                                    type: integer
                                                  periodSeconds:
                                                    format: int32
                                                    type: integer
                                                  successThreshold:
                                                    format: int32
                                                    type: integer
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  terminationGracePeriodSeconds:
                                                    format: int64
                                                    type: integer
                                                  timeoutSeconds:
                                                    format: int32
                                                    type: integer
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              name:
                                                type: string
                                              ports:
                                                items:
                                                  properties:
                                                    containerPort:
                                                      format: int32
                                                      type: integer
                                                    hostIP:
                                                      type: string
                                                    hostPort:
                                                      format: int32
                                                      type: integer
                                                    name:
                                                      type: string
                                                    protocol:
                                                      default: TCP
                                                      type: string
                                                  required:
                                                  - containerPort
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              readinessProbe:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  failureThreshold:
                                                    format: int32
                                                    type: integer
                                                  grpc:
                                                    properties:
                                                      port:
                                                        format: int32
                                                        type: integer
                                                      service:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  initialDelaySeconds:
                                                    format: int32
                                                    type: integer
                                                  periodSeconds:
                                                    format: int32
                                                    type: integer
                                                  successThreshold:
                                                    format: int32
                                                    type: integer
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  terminationGracePeriodSeconds:
                                                    format: int64
                                                    type: integer
                                                  timeoutSeconds:
                                                    format: int32
                                                    type: integer
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              resizePolicy:
                                                items:
                                                  properties:
                                                    resourceName:
                                                      type: string
                                                    restartPolicy:
                                                      type: string
                                                  required:
                                                  - resourceName
                                                  - restartPolicy
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              resources:
                                                properties:
                                                  claims:
                                                    items:
                                                      properties:
                                                        name:
                                                          type: string
                                                        request:
                                                          type: string
                                                      required:
                                                      - name
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: array
                                                  limits:
                                                    additionalProperties:
                                                      pattern: >-
                                                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                      x-kubernetes-int-or-string: true
                                                    type: object
                                                  requests:
                                                    additionalProperties:
                                                      pattern: >-
                                                        ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                      x-kubernetes-int-or-string: true
                                                    type: object
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              restartPolicy:
                                                type: string
                                              restartPolicyRules:
                                                items:
                                                  properties:
                                                    action:
                                                      type: string
                                                    exitCodes:
                                                      properties:
                                                        operator:
                                                          type: string
                                                        values:
                                                          items:
                                                            format: int32
                                                            type: integer
                                                          type: array
                                                      required:
                                                      - operator
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                  required:
                                                  - action
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              securityContext:
                                                properties:
                                                  allowPrivilegeEscalation:
                                                    type: boolean
                                                  appArmorProfile:
                                                    properties:
                                                      localhostProfile:
                                                        type: string
                                                      type:
                                                        type: string
                                                    required:
                                                    - type
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  capabilities:
                                                    properties:
                                                      add:
                                                        items:
                                                          type: string
                                                        type: array
                                                      drop:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  privileged:
                                                    type: boolean
                                                  procMount:
                                                    type: string
                                                  readOnlyRootFilesystem:
                                                    type: boolean
                                                  runAsGroup:
                                                    format: int64
                                                    type: integer
                                                  runAsNonRoot:
                                                    type: boolean
                                                  runAsUser:
                                                    format: int64
                                                    type: integer
                                                  seLinuxOptions:
                                                    properties:
                                                      level:
                                                        type: string
                                                      role:
                                                        type: string
                                                      type:
                                                        type: string
                                                      user:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  seccompProfile:
                                                    properties:
                                                      localhostProfile:
                                                        type: string
                                                      type:
                                                        type: string
                                                    required:
                                                    - type
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  windowsOptions:
                                                    properties:
                                                      gmsaCredentialSpec:
                                                        type: string
                                                      gmsaCredentialSpecName:
                                                        type: string
                                                      hostProcess:
                                                        type: boolean
                                                      runAsUserName:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              startupProbe:
                                                properties:
                                                  exec:
                                                    properties:
                                                      command:
                                                        items:
                                                          type: string
                                                        type: array
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  failureThreshold:
                                                    format: int32
                                                    type: integer
                                                  grpc:
                                                    properties:
                                                      port:
                                                        format: int32
                                                        type: integer
                                                      service:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  httpGet:
                                                    properties:
                                                      host:
                                                        type: string
                                                      httpHeaders:
                                                        items:
                                                          properties:
                                                            name:
                                                              type: string
                                                            value:
                                                              type: string
                                                          required:
                                                          - name
                                                          - value
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        type: array
                                                      path:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                      scheme:
                                                        type: string
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  initialDelaySeconds:
                                                    format: int32
                                                    type: integer
                                                  periodSeconds:
                                                    format: int32
                                                    type: integer
                                                  successThreshold:
                                                    format: int32
                                                    type: integer
                                                  tcpSocket:
                                                    properties:
                                                      host:
                                                        type: string
                                                      port:
                                                        x-kubernetes-int-or-string: true
                                                    required:
                                                    - port
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  terminationGracePeriodSeconds:
                                                    format: int64
                                                    type: integer
                                                  timeoutSeconds:
                                                    format: int32
                                                    type: integer
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              stdin:
                                                type: boolean
                                              stdinOnce:
                                                type: boolean
                                              terminationMessagePath:
                                                type: string
                                              terminationMessagePolicy:
                                                type: string
                                              tty:
                                                type: boolean
                                              volumeDevices:
                                                items:
                                                  properties:
                                                    devicePath:
                                                      type: string
                                                    name:
                                                      type: string
                                                  required:
                                                  - devicePath
                                                  - name
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              volumeMounts:
                                                items:
                                                  properties:
                                                    mountPath:
                                                      type: string
                                                    mountPropagation:
                                                      type: string
                                                    name:
                                                      type: string
                                                    readOnly:
                                                      type: boolean
                                                    recursiveReadOnly:
                                                      type: string
                                                    subPath:
                                                      type: string
                                                    subPathExpr:
                                                      type: string
                                                  required:
                                                  - mountPath
                                                  - name
                                                  type: object
                                                  x-kubernetes-preserve-unknown-fields: true
                                                type: array
                                              workingDir:
                                                type: string
                                            required:
                                            - name
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        nodeName:
                                          type: string
                                        nodeSelector:
                                          additionalProperties:
                                            type: string
                                          type: object
                                        os:
                                          properties:
                                            name:
                                              type: string
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        overhead:
                                          additionalProperties:
                                            pattern: >-
                                              ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                            x-kubernetes-int-or-string: true
                                          type: object
                                        preemptionPolicy:
                                          type: string
                                        priority:
                                          format: int32
                                          type: integer
                                        priorityClassName:
                                          type: string
                                        readinessGates:
                                          items:
                                            properties:
                                              conditionType:
                                                type: string
                                            required:
                                            - conditionType
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        resourceClaims:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                              resourceClaimName:
                                                type: string
                                              resourceClaimTemplateName:
                                                type: string
                                            required:
                                            - name
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        resources:
                                          properties:
                                            claims:
                                              items:
                                                properties:
                                                  name:
                                                    type: string
                                                  request:
                                                    type: string
                                                required:
                                                - name
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              type: array
                                            limits:
                                              additionalProperties:
                                                pattern: >-
                                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                x-kubernetes-int-or-string: true
                                              type: object
                                            requests:
                                              additionalProperties:
                                                pattern: >-
                                                  ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                x-kubernetes-int-or-string: true
                                              type: object
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        restartPolicy:
                                          type: string
                                        runtimeClassName:
                                          type: string
                                        schedulerName:
                                          type: string
                                        schedulingGates:
                                          items:
                                            properties:
                                              name:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        securityContext:
                                          properties:
                                            appArmorProfile:
                                              properties:
                                                localhostProfile:
                                                  type: string
                                                type:
                                                  type: string
                                              required:
                                              - type
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                            fsGroup:
                                              format: int64
                                              type: integer
                                            fsGroupChangePolicy:
                                              type: string
                                            runAsGroup:
                                              format: int64
                                              type: integer
                                            runAsNonRoot:
                                              type: boolean
                                            runAsUser:
                                              format: int64
                                              type: integer
                                            seLinuxChangePolicy:
                                              type: string
                                            seLinuxOptions:
                                              properties:
                                                level:
                                                  type: string
                                                role:
                                                  type: string
                                                type:
                                                  type: string
                                                user:
                                                  type: string
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                            seccompProfile:
                                              properties:
                                                localhostProfile:
                                                  type: string
                                                type:
                                                  type: string
                                              required:
                                              - type
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                            supplementalGroups:
                                              items:
                                                format: int64
                                                type: integer
                                              type: array
                                            supplementalGroupsPolicy:
                                              type: string
                                            sysctls:
                                              items:
                                                properties:
                                                  name:
                                                    type: string
                                                  value:
                                                    type: string
                                                required:
                                                - name
                                                - value
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              type: array
                                            windowsOptions:
                                              properties:
                                                gmsaCredentialSpec:
                                                  type: string
                                                gmsaCredentialSpecName:
                                                  type: string
                                                hostProcess:
                                                  type: boolean
                                                runAsUserName:
                                                  type: string
                                              type: object
                                              x-kubernetes-preserve-unknown-fields: true
                                          type: object
                                          x-kubernetes-preserve-unknown-fields: true
                                        serviceAccount:
                                          type: string
                                        serviceAccountName:
                                          type: string
                                        setHostnameAsFQDN:
                                          type: boolean
                                        shareProcessNamespace:
                                          type: boolean
                                        subdomain:
                                          type: string
                                        terminationGracePeriodSeconds:
                                          format: int64
                                          type: integer
                                        tolerations:
                                          items:
                                            properties:
                                              effect:
                                                type: string
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              tolerationSeconds:
                                                format: int64
                                                type: integer
                                              value:
                                                type: string
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        topologySpreadConstraints:
                                          items:
                                            properties:
                                              labelSelector:
                                                properties:
                                                  matchExpressions:
                                                    items:
                                                      properties:
                                                        key:
                                                          type: string
                                                        operator:
                                                          type: string
                                                        values:
                                                          items:
                                                            type: string
                                                          type: array
                                                      required:
                                                      - key
                                                      - operator
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: array
                                                  matchLabels:
                                                    additionalProperties:
                                                      type: string
                                                    type: object
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              matchLabelKeys:
                                                items:
                                                  type: string
                                                type: array
                                              maxSkew:
                                                format: int32
                                                type: integer
                                              minDomains:
                                                format: int32
                                                type: integer
                                              nodeAffinityPolicy:
                                                type: string
                                              nodeTaintsPolicy:
                                                type: string
                                              topologyKey:
                                                type: string
                                              whenUnsatisfiable:
                                                type: string
                                            required:
                                            - maxSkew
                                            - topologyKey
                                            - whenUnsatisfiable
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                        volumes:
                                          items:
                                            properties:
                                              awsElasticBlockStore:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  partition:
                                                    format: int32
                                                    type: integer
                                                  readOnly:
                                                    type: boolean
                                                  volumeID:
                                                    type: string
                                                required:
                                                - volumeID
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              azureDisk:
                                                properties:
                                                  cachingMode:
                                                    type: string
                                                  diskName:
                                                    type: string
                                                  diskURI:
                                                    type: string
                                                  fsType:
                                                    type: string
                                                  kind:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                required:
                                                - diskName
                                                - diskURI
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              azureFile:
                                                properties:
                                                  readOnly:
                                                    type: boolean
                                                  secretName:
                                                    type: string
                                                  shareName:
                                                    type: string
                                                required:
                                                - secretName
                                                - shareName
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              cephfs:
                                                properties:
                                                  monitors:
                                                    items:
                                                      type: string
                                                    type: array
                                                  path:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                  secretFile:
                                                    type: string
                                                  secretRef:
                                                    properties:
                                                      name:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  user:
                                                    type: string
                                                required:
                                                - monitors
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              cinder:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                  secretRef:
                                                    properties:
                                                      name:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  volumeID:
                                                    type: string
                                                required:
                                                - volumeID
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              configMap:
                                                properties:
                                                  defaultMode:
                                                    format: int32
                                                    type: integer
                                                  items:
                                                    items:
                                                      properties:
                                                        key:
                                                          type: string
                                                        mode:
                                                          format: int32
                                                          type: integer
                                                        path:
                                                          type: string
                                                      required:
                                                      - key
                                                      - path
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: array
                                                  name:
                                                    type: string
                                                  optional:
                                                    type: boolean
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              csi:
                                                properties:
                                                  driver:
                                                    type: string
                                                  fsType:
                                                    type: string
                                                  nodePublishSecretRef:
                                                    properties:
                                                      name:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  readOnly:
                                                    type: boolean
                                                  volumeAttributes:
                                                    additionalProperties:
                                                      type: string
                                                    type: object
                                                required:
                                                - driver
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              downwardAPI:
                                                properties:
                                                  defaultMode:
                                                    format: int32
                                                    type: integer
                                                  items:
                                                    items:
                                                      properties:
                                                        fieldRef:
                                                          properties:
                                                            apiVersion:
                                                              type: string
                                                            fieldPath:
                                                              type: string
                                                          required:
                                                          - fieldPath
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        mode:
                                                          format: int32
                                                          type: integer
                                                        path:
                                                          type: string
                                                        resourceFieldRef:
                                                          properties:
                                                            containerName:
                                                              type: string
                                                            divisor:
                                                              pattern: >-
                                                                ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                              x-kubernetes-int-or-string: true
                                                            resource:
                                                              type: string
                                                          required:
                                                          - resource
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                      required:
                                                      - path
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: array
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              emptyDir:
                                                properties:
                                                  medium:
                                                    type: string
                                                  sizeLimit:
                                                    pattern: >-
                                                      ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                    x-kubernetes-int-or-string: true
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              ephemeral:
                                                properties:
                                                  volumeClaimTemplate:
                                                    properties:
                                                      metadata:
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                      spec:
                                                        properties:
                                                          accessModes:
                                                            items:
                                                              type: string
                                                            type: array
                                                          dataSource:
                                                            properties:
                                                              apiGroup:
                                                                type: string
                                                              kind:
                                                                type: string
                                                              name:
                                                                type: string
                                                            required:
                                                            - kind
                                                            - name
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          dataSourceRef:
                                                            properties:
                                                              apiGroup:
                                                                type: string
                                                              kind:
                                                                type: string
                                                              name:
                                                                type: string
                                                              namespace:
                                                                type: string
                                                            required:
                                                            - kind
                                                            - name
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          resources:
                                                            properties:
                                                              limits:
                                                                additionalProperties:
                                                                  pattern: >-
                                                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                                  x-kubernetes-int-or-string: true
                                                                type: object
                                                              requests:
                                                                additionalProperties:
                                                                  pattern: >-
                                                                    ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                                  x-kubernetes-int-or-string: true
                                                                type: object
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          selector:
                                                            properties:
                                                              matchExpressions:
                                                                items:
                                                                  properties:
                                                                    key:
                                                                      type: string
                                                                    operator:
                                                                      type: string
                                                                    values:
                                                                      items:
                                                                        type: string
                                                                      type: array
                                                                  required:
                                                                  - key
                                                                  - operator
                                                                  type: object
                                                                  x-kubernetes-preserve-unknown-fields: true
                                                                type: array
                                                              matchLabels:
                                                                additionalProperties:
                                                                  type: string
                                                                type: object
                                                            type: object
                                                            x-kubernetes-preserve-unknown-fields: true
                                                          storageClassName:
                                                            type: string
                                                          volumeAttributesClassName:
                                                            type: string
                                                          volumeMode:
                                                            type: string
                                                          volumeName:
                                                            type: string
                                                        type: object
                                                        x-kubernetes-preserve-unknown-fields: true
                                                    required:
                                                    - spec
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              fc:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  lun:
                                                    format: int32
                                                    type: integer
                                                  readOnly:
                                                    type: boolean
                                                  targetWWNs:
                                                    items:
                                                      type: string
                                                    type: array
                                                  wwids:
                                                    items:
                                                      type: string
                                                    type: array
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              flexVolume:
                                                properties:
                                                  driver:
                                                    type: string
                                                  fsType:
                                                    type: string
                                                  options:
                                                    additionalProperties:
                                                      type: string
                                                    type: object
                                                  readOnly:
                                                    type: boolean
                                                  secretRef:
                                                    properties:
                                                      name:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                required:
                                                - driver
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              flocker:
                                                properties:
                                                  datasetName:
                                                    type: string
                                                  datasetUUID:
                                                    type: string
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              gcePersistentDisk:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  partition:
                                                    format: int32
                                                    type: integer
                                                  pdName:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                required:
                                                - pdName
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              gitRepo:
                                                properties:
                                                  directory:
                                                    type: string
                                                  repository:
                                                    type: string
                                                  revision:
                                                    type: string
                                                required:
                                                - repository
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              glusterfs:
                                                properties:
                                                  endpoints:
                                                    type: string
                                                  path:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                required:
                                                - endpoints
                                                - path
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              hostPath:
                                                properties:
                                                  path:
                                                    type: string
                                                  type:
                                                    type: string
                                                required:
                                                - path
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              image:
                                                properties:
                                                  pullPolicy:
                                                    type: string
                                                  reference:
                                                    type: string
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              iscsi:
                                                properties:
                                                  chapAuthDiscovery:
                                                    type: boolean
                                                  chapAuthSession:
                                                    type: boolean
                                                  fsType:
                                                    type: string
                                                  initiatorName:
                                                    type: string
                                                  iqn:
                                                    type: string
                                                  iscsiInterface:
                                                    type: string
                                                  lun:
                                                    format: int32
                                                    type: integer
                                                  portals:
                                                    items:
                                                      type: string
                                                    type: array
                                                  readOnly:
                                                    type: boolean
                                                  secretRef:
                                                    properties:
                                                      name:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  targetPortal:
                                                    type: string
                                                required:
                                                - iqn
                                                - lun
                                                - targetPortal
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              name:
                                                type: string
                                              nfs:
                                                properties:
                                                  path:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                  server:
                                                    type: string
                                                required:
                                                - path
                                                - server
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              persistentVolumeClaim:
                                                properties:
                                                  claimName:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                required:
                                                - claimName
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              photonPersistentDisk:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  pdID:
                                                    type: string
                                                required:
                                                - pdID
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              portworxVolume:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                  volumeID:
                                                    type: string
                                                required:
                                                - volumeID
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              projected:
                                                properties:
                                                  defaultMode:
                                                    format: int32
                                                    type: integer
                                                  sources:
                                                    items:
                                                      properties:
                                                        clusterTrustBundle:
                                                          properties:
                                                            labelSelector:
                                                              properties:
                                                                matchExpressions:
                                                                  items:
                                                                    properties:
                                                                      key:
                                                                        type: string
                                                                      operator:
                                                                        type: string
                                                                      values:
                                                                        items:
                                                                          type: string
                                                                        type: array
                                                                    required:
                                                                    - key
                                                                    - operator
                                                                    type: object
                                                                    x-kubernetes-preserve-unknown-fields: true
                                                                  type: array
                                                                matchLabels:
                                                                  additionalProperties:
                                                                    type: string
                                                                  type: object
                                                              type: object
                                                              x-kubernetes-preserve-unknown-fields: true
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                            path:
                                                              type: string
                                                            signerName:
                                                              type: string
                                                          required:
                                                          - path
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        configMap:
                                                          properties:
                                                            items:
                                                              items:
                                                                properties:
                                                                  key:
                                                                    type: string
                                                                  mode:
                                                                    format: int32
                                                                    type: integer
                                                                  path:
                                                                    type: string
                                                                required:
                                                                - key
                                                                - path
                                                                type: object
                                                                x-kubernetes-preserve-unknown-fields: true
                                                              type: array
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        downwardAPI:
                                                          properties:
                                                            items:
                                                              items:
                                                                properties:
                                                                  fieldRef:
                                                                    properties:
                                                                      apiVersion:
                                                                        type: string
                                                                      fieldPath:
                                                                        type: string
                                                                    required:
                                                                    - fieldPath
                                                                    type: object
                                                                    x-kubernetes-preserve-unknown-fields: true
                                                                  mode:
                                                                    format: int32
                                                                    type: integer
                                                                  path:
                                                                    type: string
                                                                  resourceFieldRef:
                                                                    properties:
                                                                      containerName:
                                                                        type: string
                                                                      divisor:
                                                                        pattern: >-
                                                                          ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                                                                        x-kubernetes-int-or-string: true
                                                                      resource:
                                                                        type: string
                                                                    required:
                                                                    - resource
                                                                    type: object
                                                                    x-kubernetes-preserve-unknown-fields: true
                                                                required:
                                                                - path
                                                                type: object
                                                                x-kubernetes-preserve-unknown-fields: true
                                                              type: array
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        podCertificate:
                                                          properties:
                                                            certificateChainPath:
                                                              type: string
                                                            credentialBundlePath:
                                                              type: string
                                                            keyPath:
                                                              type: string
                                                            keyType:
                                                              type: string
                                                            maxExpirationSeconds:
                                                              format: int32
                                                              type: integer
                                                            signerName:
                                                              type: string
                                                          required:
                                                          - keyType
                                                          - signerName
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        secret:
                                                          properties:
                                                            items:
                                                              items:
                                                                properties:
                                                                  key:
                                                                    type: string
                                                                  mode:
                                                                    format: int32
                                                                    type: integer
                                                                  path:
                                                                    type: string
                                                                required:
                                                                - key
                                                                - path
                                                                type: object
                                                                x-kubernetes-preserve-unknown-fields: true
                                                              type: array
                                                            name:
                                                              type: string
                                                            optional:
                                                              type: boolean
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                        serviceAccountToken:
                                                          properties:
                                                            audience:
                                                              type: string
                                                            expirationSeconds:
                                                              format: int64
                                                              type: integer
                                                            path:
                                                              type: string
                                                          required:
                                                          - path
                                                          type: object
                                                          x-kubernetes-preserve-unknown-fields: true
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: array
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              quobyte:
                                                properties:
                                                  group:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                  registry:
                                                    type: string
                                                  tenant:
                                                    type: string
                                                  user:
                                                    type: string
                                                  volume:
                                                    type: string
                                                required:
                                                - registry
                                                - volume
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              rbd:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  image:
                                                    type: string
                                                  keyring:
                                                    type: string
                                                  monitors:
                                                    items:
                                                      type: string
                                                    type: array
                                                  pool:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                  secretRef:
                                                    properties:
                                                      name:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  user:
                                                    type: string
                                                required:
                                                - image
                                                - monitors
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              scaleIO:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  gateway:
                                                    type: string
                                                  protectionDomain:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                  secretRef:
                                                    properties:
                                                      name:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  sslEnabled:
                                                    type: boolean
                                                  storageMode:
                                                    type: string
                                                  storagePool:
                                                    type: string
                                                  system:
                                                    type: string
                                                  volumeName:
                                                    type: string
                                                required:
                                                - gateway
                                                - secretRef
                                                - system
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              secret:
                                                properties:
                                                  defaultMode:
                                                    format: int32
                                                    type: integer
                                                  items:
                                                    items:
                                                      properties:
                                                        key:
                                                          type: string
                                                        mode:
                                                          format: int32
                                                          type: integer
                                                        path:
                                                          type: string
                                                      required:
                                                      - key
                                                      - path
                                                      type: object
                                                      x-kubernetes-preserve-unknown-fields: true
                                                    type: array
                                                  optional:
                                                    type: boolean
                                                  secretName:
                                                    type: string
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              storageos:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  readOnly:
                                                    type: boolean
                                                  secretRef:
                                                    properties:
                                                      name:
                                                        type: string
                                                    type: object
                                                    x-kubernetes-preserve-unknown-fields: true
                                                  volumeName:
                                                    type: string
                                                  volumeNamespace:
                                                    type: string
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                              vsphereVolume:
                                                properties:
                                                  fsType:
                                                    type: string
                                                  storagePolicyID:
                                                    type: string
                                                  storagePolicyName:
                                                    type: string
                                                  volumePath:
                                                    type: string
                                                required:
                                                - volumePath
                                                type: object
                                                x-kubernetes-preserve-unknown-fields: true
                                            required:
                                            - name
                                            type: object
                                            x-kubernetes-preserve-unknown-fields: true
                                          type: array
                                      required:
                                      - containers
                                      type: object
                                      x-kubernetes-preserve-unknown-fields: true
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - selector
                              - template
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          - spec
                          type: object
                        type: array
                      permissions:
                        description: Rights needed in the operator's namespace and in each one that it watches.
                        items:
                          description: Rights that one ServiceAccount needs.
                          properties:
                            rules:
                              description: What it must be allowed to do.
                              items:
                                properties:
                                  apiGroups:
                                    items:
                                      type: string
                                    type: array
                                  nonResourceURLs:
                                    items:
                                      type: string
                                    type: array
                                  resourceNames:
                                    items:
                                      type: string
                                    type: array
                                  resources:
                                    items:
                                      type: string
                                    type: array
                                  verbs:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - verbs
                                type: object
                              type: array
                            serviceAccountName:
                              description: The ServiceAccount, in the operator's namespace.
                              type: string
                          required:
                          - serviceAccountName
                          - rules
                          type: object
                        type: array
                    required:
                    - deployments
                    type: object
                  strategy:
                    description: Must be "deployment".
                    type: string
                required:
                - strategy
                type: object
              installModes:
                description: Which sets of namespaces the operator can watch.
                items:
                  description: Whether an operator can watch one shape of target.
                  properties:
                    supported:
                      description: Whether the operator can. A mode that is not listed is unsupported.
                      type: boolean
                    type:
                      description: OwnNamespace, SingleNamespace, MultiNamespace or AllNamespaces.
                      type: string
                  required:
                  - type
                  - supported
                  type: object
                type: array
              keywords:
                description: Words to find the operator by.
                items:
                  type: string
                type: array
              labels:
                additionalProperties:
                  type: string
                description: Labels for consoles. They are put on no object.
                type: object
              links:
                description: Where to read more.
                items:
                  description: A named web address.
                  properties:
                    name:
                      description: The text to show.
                      type: string
                    url:
                      description: Where it leads.
                      type: string
                  type: object
                type: array
              maintainers:
                description: Who looks after the operator.
                items:
                  description: A contact for an operator.
                  properties:
                    email:
                      description: Their address.
                      type: string
                    name:
                      description: A person or team.
                      type: string
                  type: object
                type: array
              maturity:
                description: How settled the author considers the operator, such as alpha or stable.
                type: string
              minKubeVersion:
                description: The oldest Kubernetes version that the operator runs on.
                type: string
              nativeAPIs:
                description: Other APIs that the cluster must serve.
                items:
                  description: A kind in one version of an API group.
                  properties:
                    group:
                      description: The API group; empty for the core group.
                      type: string
                    kind:
                      description: The kind.
                      type: string
                    version:
                      description: The API version.
                      type: string
                  required:
                  - group
                  - version
                  - kind
                  type: object
                type: array
              provider:
                description: Who publishes the operator.
                properties:
                  name:
                    description: The text to show.
                    type: string
                  url:
                    description: Where it leads.
                    type: string
                type: object
              relatedImages:
                description: Images that the operator uses, listed for mirroring.
                items:
                  description: An image that an operator or its operands run.
                  properties:
                    image:
                      description: The image reference.
                      type: string
                    name:
                      description: What the image is for.
                      type: string
                  required:
                  - name
                  - image
                  type: object
                type: array
              release:
                description: Tells apart several packagings of one version.
                maxLength: 20
                type: string
                x-kubernetes-validations:
                - message: a release is letters, digits and hyphens, in parts joined by dots
                  rule: self.matches('^[0-9A-Za-z-]+(\\.[0-9A-Za-z-]+)*$')
                - message: a number in a release may not start with 0
                  rule: "!self.split('.').exists(x, x.matches('^0[0-9]+$'))"
              replaces:
                description: The name of the ClusterServiceVersion in this namespace that this one upgrades.
                type: string
              selector:
                description: Lets consoles find related objects.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              skips:
                description: Versions that a catalog may pass over on the way to this one.
                items:
                  type: string
                type: array
              version:
                description: The operator's semantic version.
                type: string
              webhookdefinitions:
                description: The admission and conversion webhooks that the operator serves.
                items:
                  description: A webhook that one of the operator's Deployments serves.
                  properties:
                    admissionReviewVersions:
                      description: The review versions that it understands, the preferred one first.
                      items:
                        type: string
                      type: array
                    containerPort:
                      default: 443
                      description: The Service port.
                      format: int32
                      maximum: 65535.0
                      minimum: 1.0
                      type: integer
                    conversionCRDs:
                      description: The owned CRDs that a conversion webhook converts.
                      items:
                        type: string
                      type: array
                    deploymentName:
                      description: The Deployment of the install strategy that serves it.
                      type: string
                    failurePolicy:
                      description: "Fail or Ignore: what becomes of a request when the webhook does not answer."
                      type: string
                    generateName:
                      description: The webhook's name, which also starts the name of its configuration.
                      type: string
                    matchPolicy:
                      description: "Exact or Equivalent: whether the rules also cover other versions of a resource."
                      type: string
                    objectSelector:
                      description: Limits it to objects with these labels.
                      properties:
                        matchExpressions:
                          items:
                            properties:
                              key:
                                type: string
                              operator:
                                type: string
                              values:
                                items:
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                        matchLabels:
                          additionalProperties:
                            type: string
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    reinvocationPolicy:
                      description: "Never or IfNeeded: whether a mutating webhook runs again after others changed the object."
                      type: string
                    rules:
                      description: The requests that it is called for.
                      items:
                        properties:
                          apiGroups:
                            items:
                              type: string
                            type: array
                          apiVersions:
                            items:
                              type: string
                            type: array
                          operations:
                            items:
                              type: string
                            type: array
                          resources:
                            items:
                              type: string
                            type: array
                          scope:
                            type: string
                        type: object
                      type: array
                    sideEffects:
                      description: None or NoneOnDryRun.
                      type: string
                    targetPort:
                      description: The pod's port, by number or name, if it differs from containerPort.
                      x-kubernetes-int-or-string: true
                    timeoutSeconds:
                      description: How long the API server waits for an answer.
                      format: int32
                      type: integer
                    type:
                      description: What the API server calls it for.
                      enum:
                      - ValidatingAdmissionWebhook
                      - MutatingAdmissionWebhook
                      - ConversionWebhook
                      type: string
                    webhookPath:
                      description: The URL path that it is served on.
                      type: string
                  required:
                  - generateName
                  - type
                  - sideEffects
                  - admissionReviewVersions
                  type: object
                type: array
            required:
            - install
            - displayName
            type: object
          status:
            description: What was last observed.
            properties:
              certsLastUpdated:
                description: When its serving certificates were issued.
                format: date-time
                type: string
              certsRotateAt:
                description: When they are due to be replaced.
                format: date-time
                type: string
              cleanup:
                description: Stored, but not acted on.
                properties:
                  pendingDeletion:
                    description: Those that are left, by kind.
                    items:
                      description: Objects of one kind.
                      properties:
                        group:
                          description: The API group.
                          type: string
                        instances:
                          description: The objects.
                          items:
                            description: One object of a known kind.
                            properties:
                              name:
                                description: Its name.
                                type: string
                              namespace:
                                description: Its namespace, if it has one.
                                type: string
                            required:
                            - name
                            type: object
                          type: array
                        kind:
                          description: The kind.
                          type: string
                      required:
                      - group
                      - kind
                      - instances
                      type: object
                    type: array
                type: object
              conditions:
                description: The latest changes of phase or reason, oldest first.
                items:
                  description: One entry of the history.
                  properties:
                    lastTransitionTime:
                      description: When that phase began.
                      format: date-time
                      type: string
                    lastUpdateTime:
                      description: When the entry was made.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    phase:
                      description: The phase at the time.
                      type: string
                    reason:
                      description: Why, for programs.
                      type: string
                  type: object
                type: array
              lastTransitionTime:
                description: When the phase last changed.
                format: date-time
                type: string
              lastUpdateTime:
                description: When the phase, reason or message last changed.
                format: date-time
                type: string
              message:
                description: Why, for people.
                type: string
              phase:
                description: The step of its life that it has reached.
                type: string
              reason:
                description: Why, for programs.
                type: string
              requirementStatus:
                description: What it needs from the cluster, and whether that is there.
                items:
                  description: One thing that an operator needs from the cluster.
                  properties:
                    dependents:
                      description: Its parts, such as each rule that a ServiceAccount needs.
                      items:
                        description: One part of a requirement.
                        properties:
                          group:
                            description: The part's API group.
                            type: string
                          kind:
                            description: Its kind.
                            type: string
                          message:
                            description: Details, for people.
                            type: string
                          status:
                            description: Whether it is satisfied.
                            type: string
                          uuid:
                            description: The UID of the object that was found.
                            type: string
                          version:
                            description: Its API version.
                            type: string
                        required:
                        - group
                        - version
                        - kind
                        - status
                        type: object
                      type: array
                    group:
                      description: The API group of the needed object.
                      type: string
                    kind:
                      description: Its kind.
                      type: string
                    message:
                      description: Details, for people.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    status:
                      description: Whether it is there and usable.
                      type: string
                    uuid:
                      description: The UID of the object that was found.
                      type: string
                    version:
                      description: Its API version.
                      type: string
                  required:
                  - group
                  - version
                  - kind
                  - name
                  - status
                  - message
                  type: object
                type: array
            type: object
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
