# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: operators.operators.coreos.com
spec:
  group: operators.coreos.com
  names:
    categories:
    - olm
    kind: Operator
    listKind: OperatorList
    plural: operators
    singular: operator
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: Lists the objects that make up one package in one namespace.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What is wanted.
            type: object
          status:
            description: What was last observed.
            properties:
              components:
                description: The objects, and how they were found.
                properties:
                  labelSelector:
                    description: Selects them.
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
                  refs:
                    description: One entry for each.
                    items:
                      description: An object and its conditions.
                      properties:
                        apiVersion:
                          description: Its API group and version.
                          type: string
                        conditions:
                          description: The conditions that it reports.
                          items:
                            description: A condition of a component.
                            properties:
                              lastTransitionTime:
                                description: When the status last changed.
                                format: date-time
                                type: string
                              lastUpdateTime:
                                description: When it was last written.
                                format: date-time
                                type: string
                              message:
                                description: Why, for people.
                                type: string
                              reason:
                                description: Why, for programs.
                                type: string
                              status:
                                description: True, False or Unknown.
                                type: string
                              type:
                                description: The aspect that it is about.
                                type: string
                            required:
                            - type
                            - status
                            type: object
                          type: array
                        fieldPath:
                          description: The part of the object that is meant, if not all of it.
                          type: string
                        kind:
                          description: The object's kind.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace, if it has one.
                          type: string
                        resourceVersion:
                          description: The revision that was seen.
                          type: string
                        uid:
                          description: Its UID.
                          type: string
                      type: object
                      x-kubernetes-map-type: atomic
                    type: array
                required:
                - labelSelector
                type: object
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
