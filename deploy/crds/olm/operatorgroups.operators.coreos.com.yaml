# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operatorgroups.operators.coreos.com
spec:
  group: operators.coreos.com
  names:
    categories:
    - olm
    kind: OperatorGroup
    listKind: OperatorGroupList
    plural: operatorgroups
    shortNames:
    - og
    singular: operatorgroup
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: >-
          Chooses the namespaces that the operators in its namespace watch. A namespace
          with operators needs exactly one.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            default:
              upgradeStrategy: Default
            description: What is wanted.
            properties:
              selector:
                description: >-
                  Picks the targets by label, unless targetNamespaces lists them. With neither,
                  the group is global.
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
              serviceAccountName:
                description: A ServiceAccount of this namespace whose rights limit what is installed.
                type: string
              staticProvidedAPIs:
                description: Leaves the olm.providedAPIs annotation to you; operators must then fit it.
                type: boolean
              targetNamespaces:
                description: The targets, by name.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              upgradeStrategy:
                default: Default
                description: Whether a failed operator may be replaced by a later version.
                enum:
                - Default
                - TechPreviewUnsafeFailForward
                type: string
            type: object
          status:
            description: What was last observed.
            properties:
              conditions:
                description: Problems with the group. Each is removed once it is solved.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: Why, for people.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: The generation of the object that this was judged on.
                      format: int64
                      minimum: 0.0
                      type: integer
                    reason:
                      description: Why, for programs.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: Whether it holds.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: The aspect, in CamelCase.
                      maxLength: 316
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              lastUpdated:
                description: When the targets last changed.
                format: date-time
                type: string
              namespaces:
                description: The targets. A single empty name stands for all namespaces.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: set
              serviceAccountRef:
                description: The ServiceAccount that serviceAccountName names.
                properties:
                  apiVersion:
                    type: string
                  fieldPath:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  resourceVersion:
                    type: string
                  uid:
                    type: string
                type: object
                x-kubernetes-map-type: atomic
            required:
            - lastUpdated
            type: object
        required:
        - metadata
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - name: v1alpha2
    schema:
      openAPIV3Schema:
        description: >-
          Chooses the namespaces that the operators in its namespace watch. A namespace
          with operators needs exactly one.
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
              selector:
                description: >-
                  Picks the targets by label, unless targetNamespaces lists them. With neither,
                  the group is global.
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
              serviceAccountName:
                description: A ServiceAccount of this namespace whose rights limit what is installed.
                type: string
              staticProvidedAPIs:
                description: Leaves the olm.providedAPIs annotation to you; operators must then fit it.
                type: boolean
              targetNamespaces:
                description: The targets, by name.
                items:
                  type: string
                type: array
            type: object
          status:
            description: What was last observed.
            properties:
              lastUpdated:
                description: When the targets last changed.
                format: date-time
                type: string
              namespaces:
                description: The targets. A single empty name stands for all namespaces.
                items:
                  type: string
                type: array
              serviceAccountRef:
                description: The ServiceAccount that serviceAccountName names.
                properties:
                  apiVersion:
                    type: string
                  fieldPath:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  resourceVersion:
                    type: string
                  uid:
                    type: string
                type: object
                x-kubernetes-map-type: atomic
            required:
            - lastUpdated
            type: object
        required:
        - metadata
        type: object
    served: true
    storage: false
    subresources:
      status: {}
