# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsprobeplans.steward.dev
spec:
  group: steward.dev
  names:
    kind: DNSProbePlan
    plural: dnsprobeplans
    singular: dnsprobeplan
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What the DNS agents probe. The operator writes it, and undoes any edit.
        properties:
          spec:
            description: >-
              What every agent is to probe, and how. Its size does not depend on that of the
              cluster.
            properties:
              answer:
                description: The right answer.
                format: ip
                nullable: true
                type: string
              externalNames:
                description: >-
                  Names outside the cluster that resolve for the operator, and so have to resolve
                  on every node.
                items:
                  type: string
                maxItems: 4
                type: array
              forwarding:
                description: >-
                  The questions that test forwarding and work for the operator, and so have to
                  work on every node.
                nullable: true
                properties:
                  rootAnswered:
                    description: >-
                      The question for the name servers of the root zone, which a resolver that
                      denies every name fails.
                    type: boolean
                  uncachedNameAnswered:
                    description: >-
                      The question for a name that changes every minute, which a resolver with
                      nothing but its cache fails.
                    type: boolean
                required:
                - rootAnswered
                - uncachedNameAnswered
                type: object
              intervalMillis:
                description: The time from the start of one round to the next.
                format: int64
                type: integer
              maxLossPercent:
                description: The share of queries that may get no reply.
                format: uint8
                maximum: 255.0
                minimum: 0.0
                type: integer
              maxSlowPercent:
                description: The share of replies that may be slow.
                format: uint8
                maximum: 255.0
                minimum: 0.0
                type: integer
              name:
                description: The name to ask for.
                type: string
              slowAfterMillis:
                description: A reply that takes longer is slow.
                format: int64
                type: integer
              spreadMillis:
                description: >-
                  An agent waits a random part of this before it writes, so that all nodes do not
                  write at once.
                format: int64
                type: integer
              targets:
                description: >-
                  The Service's addresses, a sample of its endpoints, and as servers the
                  addresses where a node may have a cache.
                items:
                  description: One address over one transport.
                  properties:
                    address:
                      description: The address and port.
                      type: string
                    kind:
                      description: What the address belongs to.
                      enum:
                      - Service
                      - Endpoint
                      - Server
                      type: string
                    transport:
                      description: How to send queries.
                      enum:
                      - UDP
                      - TCP
                      type: string
                  required:
                  - address
                  - kind
                  - transport
                  type: object
                maxItems: 64
                type: array
              timeoutMillis:
                description: How long to wait for one reply.
                format: int64
                type: integer
              windowRounds:
                description: Over how many rounds the shares are taken.
                format: uint16
                maximum: 65535.0
                minimum: 0.0
                type: integer
            required:
            - intervalMillis
            - maxLossPercent
            - maxSlowPercent
            - name
            - slowAfterMillis
            - spreadMillis
            - targets
            - timeoutMillis
            - windowRounds
            type: object
        required:
        - spec
        title: DnsProbePlan
        type: object
    served: true
    storage: true
