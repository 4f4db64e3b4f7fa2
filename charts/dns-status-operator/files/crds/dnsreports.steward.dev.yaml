# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsreports.steward.dev
spec:
  group: steward.dev
  names:
    kind: DNSReport
    plural: dnsreports
    singular: dnsreport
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Whether cluster DNS works, judged by real queries and by the state of its
          workload.
        properties:
          spec:
            description: A report has no settings; the operator takes them as flags.
            type: object
          status:
            description: The verdict, and what it rests on. It is written only when it changes.
            nullable: true
            properties:
              clusterDomain:
                description: The suffix of the names that are asked for.
                nullable: true
                type: string
              conditions:
                description: >-
                  Available, Progressing, Degraded and Upgradeable, with the meanings that they
                  have on a ClusterOperator.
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
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              corefile:
                description: >-
                  What became of the latest Corefile. It is present only if a running replica has
                  ever failed to reload one.
                nullable: true
                properties:
                  checksum:
                    description: The checksum that CoreDNS gives the file in its metrics and its log.
                    type: string
                  state:
                    description: Whether CoreDNS could load the file.
                    enum:
                    - Loaded
                    - Unverified
                    - Rejected
                    type: string
                required:
                - checksum
                - state
                type: object
              failingTargets:
                description: Queries that have failed for several rounds in a row, the longest failing first.
                items:
                  description: One kind of query to one address that keeps failing.
                  properties:
                    address:
                      description: The address and port.
                      type: string
                    failure:
                      description: How it fails.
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
                      type: string
                    kind:
                      description: What the address belongs to.
                      enum:
                      - Service
                      - Endpoint
                      - Server
                      type: string
                    nameKind:
                      description: What was asked for.
                      enum:
                      - Cluster
                      - Newest
                      - External
                      type: string
                    node:
                      description: The node of that pod.
                      nullable: true
                      type: string
                    pod:
                      description: The pod behind an endpoint.
                      nullable: true
                      type: string
                    since:
                      description: When it began to fail.
                      format: date-time
                      type: string
                    transport:
                      description: How the query was sent.
                      enum:
                      - UDP
                      - TCP
                      type: string
                  required:
                  - address
                  - failure
                  - kind
                  - nameKind
                  - since
                  - transport
                  type: object
                maxItems: 20
                type: array
              findings:
                description: >-
                  What is at fault, each cause once and the oldest first. A finding sets Degraded
                  once it has lasted.
                items:
                  description: One cause of trouble.
                  properties:
                    address:
                      description: The address of a server at fault that has no pod.
                      nullable: true
                      type: string
                    component:
                      description: The part of cluster DNS that a reason of Degraded names.
                      enum:
                      - Service
                      - Endpoint
                      - Server
                      - Node
                      - NodeCache
                      - Path
                      - Zone
                      - Records
                      - Forwarding
                      - AddressFamily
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
                    intermittent:
                      description: Whether right and wrong answers take turns.
                      type: boolean
                    message:
                      description: The same in a sentence.
                      type: string
                    node:
                      description: >-
                        The node at fault, the node of a replica at fault, or the node from which a
                        path fails.
                      nullable: true
                      type: string
                    pod:
                      description: The replica at fault, or at the far end of a path.
                      nullable: true
                      type: string
                    reason:
                      description: What it adds to the reason of Degraded.
                      type: string
                    scope:
                      description: What kind of thing is at fault.
                      enum:
                      - Everything
                      - Zone
                      - Node
                      - NodeCache
                      - Replica
                      - Path
                      - Server
                      type: string
                    service_failure:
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
                    since:
                      description: When it was first seen.
                      format: date-time
                      type: string
                    symptom:
                      description: What clients feel.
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
                    zone:
                      description: The zone at fault.
                      nullable: true
                      type: string
                  required:
                  - message
                  - reason
                  - scope
                  - since
                  - symptom
                  type: object
                maxItems: 20
                type: array
              forwarding:
                description: Which of the two questions that test forwarding have ever been answered.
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
              moreFailingTargets:
                description: How many more are failing than the list has room for.
                format: int32
                nullable: true
                type: integer
              moreFindings:
                description: How many more findings there are than the list has room for.
                format: int32
                nullable: true
                type: integer
              nodes:
                description: What the agents say of their nodes. It is absent without agents.
                nullable: true
                properties:
                  healthy:
                    description: Nodes whose agent is Ready and sees no fault.
                    format: int32
                    type: integer
                  impaired:
                    description: Nodes whose agent sees a fault, whoever is to blame for it.
                    format: int32
                    type: integer
                  unknown:
                    description: Nodes whose agent is missing, is not Ready, or has not reported.
                    format: int32
                    type: integer
                  unknownNames:
                    description: The first of the unknown nodes by name.
                    items:
                      type: string
                    maxItems: 10
                    type: array
                required:
                - healthy
                - impaired
                - unknown
                type: object
              replicasUnavailableSince:
                description: >-
                  Since when too many replicas have been unready or missing, once that has set
                  Degraded.
                format: date-time
                nullable: true
                type: string
              service:
                description: The DNS Service, as namespace/name.
                nullable: true
                type: string
              vantagePoint:
                description: >-
                  Where the queries are sent from. Without agents, a fault that only shows from
                  elsewhere is not seen.
                nullable: true
                type: string
              versions:
                description: >-
                  The image that each container of the DNS pods runs, and as "operator" the
                  version that wrote this report.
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
              workloads:
                description: What runs the pods behind the Service, each as Kind/name.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: DnsReport
        type: object
    served: true
    storage: true
    subresources:
      status: {}
