# Written by `cargo xtask generate-crds` from the Rust types. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: installplans.operators.coreos.com
spec:
  group: operators.coreos.com
  names:
    categories:
    - olm
    kind: InstallPlan
    listKind: InstallPlanList
    plural: installplans
    shortNames:
    - ip
    singular: installplan
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.clusterServiceVersionNames[0]
      name: CSV
      type: string
    - jsonPath: .spec.approval
      name: Approval
      type: string
    - jsonPath: .spec.approved
      name: Approved
      type: boolean
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Lists the objects that an install or upgrade creates, and holds them back until
          it is approved.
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
              approval:
                description: Automatic or Manual.
                type: string
              approved:
                description: Set this to let the plan run.
                type: boolean
              clusterServiceVersionNames:
                description: The ClusterServiceVersions that it installs.
                items:
                  type: string
                type: array
              generation:
                description: Its place among the plans of the namespace.
                type: integer
              source:
                description: "Stored, but not acted on: each step names its CatalogSource."
                type: string
              sourceNamespace:
                description: Stored, but not acted on.
                type: string
            required:
            - approval
            - approved
            - clusterServiceVersionNames
            type: object
          status:
            description: What was last observed.
            properties:
              attenuatedServiceAccountRef:
                description: >-
                  The ServiceAccount whose rights the steps run with, if the OperatorGroup names
                  one.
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
              bundleLookups:
                description: The bundles that come from images.
                items:
                  description: A bundle that comes from an image.
                  properties:
                    catalogSourceRef:
                      description: The CatalogSource that offers it.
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
                    conditions:
                      description: Why it has not been unpacked.
                      items:
                        description: A condition of a plan.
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
                        - status
                        - type
                        type: object
                      type: array
                    identifier:
                      description: The bundle's name in its catalog.
                      type: string
                    path:
                      description: The image.
                      type: string
                    properties:
                      description: Its properties, as JSON.
                      type: string
                    replaces:
                      description: The ClusterServiceVersion that it takes the place of.
                      type: string
                  required:
                  - catalogSourceRef
                  - identifier
                  - path
                  - replaces
                  type: object
                type: array
              catalogSources:
                description: The names of the CatalogSources that its bundles come from.
                items:
                  type: string
                type: array
              conditions:
                description: Whether it has been installed, and if not, why.
                items:
                  description: A condition of a plan.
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
                  type: object
                type: array
              message:
                description: Why the plan has not completed.
                type: string
              phase:
                description: RequiresApproval, Installing, Complete or Failed.
                type: string
              plan:
                description: The steps, in the order in which they run.
                items:
                  description: The writing of one object.
                  properties:
                    optional:
                      description: Stored, but not acted on.
                      type: boolean
                    resolving:
                      description: The ClusterServiceVersion whose bundle has the object.
                      type: string
                    resource:
                      description: The object.
                      properties:
                        group:
                          description: Its API group.
                          type: string
                        kind:
                          description: Its kind. A Secret that a bundle carries is a BundleSecret.
                          type: string
                        manifest:
                          description: >-
                            The object as JSON, or a reference to the ConfigMap that its bundle was
                            unpacked into.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        sourceName:
                          description: The CatalogSource that it comes from.
                          type: string
                        sourceNamespace:
                          description: That CatalogSource's namespace.
                          type: string
                        version:
                          description: Its API version.
                          type: string
                      required:
                      - group
                      - kind
                      - name
                      - sourceName
                      - sourceNamespace
                      - version
                      type: object
                    status:
                      description: Unknown until the step has run, and then Created or Present.
                      type: string
                  required:
                  - resolving
                  - resource
                  - status
                  type: object
                type: array
              startTime:
                description: When the first step ran.
                format: date-time
                type: string
            required:
            - catalogSources
            - phase
            type: object
        required:
        - metadata
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
