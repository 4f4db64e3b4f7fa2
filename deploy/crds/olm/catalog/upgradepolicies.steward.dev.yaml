# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: upgradepolicies.steward.dev
spec:
  group: steward.dev
  names:
    categories:
    - olm
    kind: UpgradePolicy
    listKind: UpgradePolicyList
    plural: upgradepolicies
    singular: upgradepolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - jsonPath: .status.selected
      name: Selected
      type: string
    - jsonPath: .status.held
      name: Held
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          Says which versions may be installed, when upgrades may start, which need approval, and when they are undone.
          All policies that select a Subscription apply, and the strictest wins.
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
              approvalFor:
                description: The upgrades that wait for an approval, even if their Subscription is Automatic.
                items:
                  description: >-
                    Any upgrade, one that gains rights, one to another major version, or one that
                    cannot be undone.
                  enum:
                  - Any
                  - NewRights
                  - MajorVersion
                  - NoWayBack
                  type: string
                type: array
              deny:
                description: >-
                  Versions that are never installed, not even as a dependency or as a step on the
                  way.
                items:
                  description: Some versions of one package.
                  properties:
                    package:
                      description: The package.
                      minLength: 1
                      type: string
                    reason:
                      description: Why, for whoever wonders about the missing upgrade.
                      type: string
                    versions:
                      description: A version or a range, such as "1.1.0" or ">=1.1.0 <1.1.4".
                      maxLength: 1024
                      minLength: 1
                      type: string
                  required:
                  - package
                  - versions
                  type: object
                type: array
              minimumAge:
                description: >-
                  How long the cluster must have known a version before it upgrades to it, such
                  as 72h.
                pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$
                type: string
              namespaceSelector:
                description: >-
                  Selects the Subscriptions in namespaces with these labels. By default, all are
                  selected.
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
              packages:
                description: Selects the Subscriptions to these packages. By default, all are selected.
                items:
                  type: string
                type: array
              rollback:
                description: When a failed upgrade is undone.
                properties:
                  after:
                    description: How long an upgrade may be unhealthy. The default is 5m.
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$
                    type: string
                  watchFor:
                    description: For how long after its success an upgrade is still watched. The default is 10m.
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$
                    type: string
                  when:
                    description: |-
                      Safe, the default, undoes an upgrade whose code never ran or whose old pods never stopped. Always also undoes
                      an upgrade whose code has run. Never leaves it to a person.
                    enum:
                    - Always
                    - Safe
                    - Never
                    type: string
                type: object
              windows:
                description: The times at which an upgrade may start. By default, it may start at any time.
                items:
                  description: >-
                    A time of the week. It belongs to the day on which it opens, and may pass
                    midnight.
                  properties:
                    days:
                      description: The days on which it opens. By default, it opens every day.
                      items:
                        description: A day of the week.
                        enum:
                        - Mon
                        - Tue
                        - Wed
                        - Thu
                        - Fri
                        - Sat
                        - Sun
                        type: string
                      type: array
                    from:
                      description: When it opens, such as "02:00".
                      pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$
                      type: string
                    timeZone:
                      description: The name of a time zone, such as Europe/Berlin. The default is UTC.
                      type: string
                    to:
                      description: When it closes. A time that is not after `from` is on the next day.
                      pattern: ^(([01]?[0-9]|2[0-3]):[0-5][0-9]|24:00)$
                      type: string
                  required:
                  - from
                  - to
                  type: object
                type: array
            type: object
          status:
            description: What was last observed.
            properties:
              conditions:
                description: The condition Valid says whether the policy can be read.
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
              held:
                description: How many of those are held by a kind of rule that the policy has.
                format: int64
                type: integer
              heldSubscriptions:
                description: The first 50 that are held.
                items:
                  description: A Subscription that does not get a version.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                    reason:
                      description: The reason of its condition UpgradeWithheld.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              selected:
                description: How many Subscriptions the policy selects.
                format: int64
                type: integer
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
