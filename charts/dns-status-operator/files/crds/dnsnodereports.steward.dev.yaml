# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsnodereports.steward.dev
spec:
  group: steward.dev
  names:
    kind: DNSNodeReport
    plural: dnsnodereports
    singular: dnsnodereport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.faults[0].target
      name: Fault
      type: string
    - jsonPath: .spec.faults[0].symptom
      name: Symptom
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Cluster DNS as seen from the node of this name. Its agent writes it when the
          verdict changes.
        properties:
          spec:
            description: What one agent sees.
            properties:
              faults:
                description: What is wrong. Whatever the plan lists and this does not is well.
                items:
                  description: Something that does not work from one node.
                  properties:
                    address:
                      description: Its address, unless it is every replica.
                      nullable: true
                      type: string
                    failure:
                      description: How a query fails.
                      enum:
                      - Timeout
                      - Unreachable
                      - ConnectionRefused
                      - ConnectionClosed
                      - Malformed
                      - Truncated
                      - Mismatched
                      - ServerFailure
                      - Rejected
                      - NameNotFound
                      - NoAddress
                      - WrongAddress
                      nullable: true
                      type: string
                    symptom:
                      description: What is wrong with it.
                      enum:
                      - Failure
                      - PacketLoss
                      - Slow
                      - StaleRecords
                      - IncompleteRecords
                      - Forwarding
                      - AddressFamily
                      - StaleConnectionTracking
                      type: string
                    target:
                      description: What was asked.
                      enum:
                      - Service
                      - NodeCache
                      - Replica
                      - EveryReplica
                      type: string
                    transports:
                      description: Over which transports.
                      items:
                        description: How a query travels.
                        enum:
                        - UDP
                        - TCP
                        type: string
                      maxItems: 2
                      type: array
                  required:
                  - symptom
                  - target
                  - transports
                  type: object
                maxItems: 64
                type: array
              podUid:
                description: The UID of the agent's pod. The report counts only while that pod is Ready.
                type: string
            required:
            - faults
            - podUid
            type: object
        required:
        - spec
        title: DnsNodeReport
        type: object
    served: true
    storage: true
