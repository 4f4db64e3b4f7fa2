# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnses.operator.openshift.io
spec:
  group: operator.openshift.io
  names:
    kind: DNS
    plural: dnses
    singular: dns
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: The DNS servers of an OpenShift cluster.
        properties:
          spec:
            description: >-
              How OpenShift's DNS operator should run the servers. Steward reads none of it,
              and any setting is kept.
            properties:
              managementState:
                description: Managed, Unmanaged, Force or Removed.
                nullable: true
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: What OpenShift's DNS operator says about the servers.
            nullable: true
            properties:
              clusterDomain:
                description: The suffix of the cluster's own names.
                type: string
              clusterIP:
                description: The address that pods send their queries to.
                type: string
              conditions:
                description: The state of the servers. A type may occur more than once.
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
            required:
            - clusterDomain
            - clusterIP
            type: object
        title: Dns
        type: object
    served: true
    storage: true
    subresources:
      status: {}
