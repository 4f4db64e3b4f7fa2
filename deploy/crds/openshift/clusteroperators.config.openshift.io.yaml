# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusteroperators.config.openshift.io
spec:
  group: config.openshift.io
  names:
    kind: ClusterOperator
    plural: clusteroperators
    shortNames:
    - co
    singular: clusteroperator
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.versions[?(@.name=="operator")].version
      name: Version
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Progressing")].status
      name: Progressing
      type: string
    - jsonPath: .status.conditions[?(@.type=="Degraded")].status
      name: Degraded
      type: string
    - jsonPath: .status.conditions[?(@.type=="Available")].lastTransitionTime
      name: Since
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: The health and versions of one component of the cluster.
        properties:
          spec:
            description: Nothing can be configured here, but the field must be present.
            type: object
          status:
            description: What the component reports.
            nullable: true
            properties:
              conditions:
                description: >-
                  Available, Progressing, Degraded and Upgradeable, and any that other writers
                  add.
                items:
                  description: One aspect of an object's state.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed. A new reason or message does not move it.
                      format: date-time
                      type: string
                    message:
                      description: Why, in sentences for people.
                      type: string
                    reason:
                      description: Why, in one word for programs.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: The aspect that this is about, such as Available.
                      type: string
                  required:
                  - lastTransitionTime
                  - status
                  - type
                  type: object
                type: array
              extension:
                description: Free-form data, which Steward passes through.
                nullable: true
                type: object
                x-kubernetes-preserve-unknown-fields: true
              relatedObjects:
                description: What to collect when looking into a fault of this component.
                items:
                  description: An object, or all objects of a resource, that belongs to a component.
                  properties:
                    group:
                      description: The API group, empty for the core group.
                      type: string
                    name:
                      description: The object's name, empty for all of them.
                      type: string
                    namespace:
                      description: The namespace, if the resource has them.
                      type: string
                    resource:
                      description: The plural name of the resource.
                      type: string
                  required:
                  - group
                  - name
                  - resource
                  type: object
                type: array
              versions:
                description: The versions that are running.
                items:
                  description: The version of one part of a component.
                  properties:
                    name:
                      description: The part. The name "operator" stands for the whole.
                      type: string
                    version:
                      description: A release number or an image.
                      type: string
                  required:
                  - name
                  - version
                  type: object
                type: array
            type: object
        required:
        - spec
        title: ClusterOperator
        type: object
    served: true
    storage: true
    subresources:
      status: {}
