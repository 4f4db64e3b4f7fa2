# A made-up operator with two channels, a skipped version and a dependency. Its images do not exist.
---
schema: olm.package
name: shop-operator
defaultChannel: stable
---
schema: olm.channel
package: shop-operator
name: stable
entries:
  - name: shop-operator.v1.0.0
  - name: shop-operator.v1.1.0
    replaces: shop-operator.v1.0.0
  - name: shop-operator.v1.1.1
    replaces: shop-operator.v1.0.0
    skips:
      - shop-operator.v1.1.0
---
schema: olm.channel
package: shop-operator
name: fast
entries:
  - name: shop-operator.v2.0.0
    skipRange: ">=1.0.0 <2.0.0"
---
schema: olm.deprecations
package: shop-operator
entries:
  - reference:
      schema: olm.bundle
      name: shop-operator.v1.1.0
    message: It rounds prices wrongly.
---
schema: olm.bundle
package: shop-operator
name: shop-operator.v1.0.0
image: registry.example/shop-bundle:v1.0.0
relatedImages:
  - {name: operator, image: "registry.example/shop-operator:v1.0.0"}
properties:
  - type: olm.package
    value: {packageName: shop-operator, version: 1.0.0}
  - type: olm.gvk
    value: {group: shop.example.com, version: v1, kind: Shop}
  - type: olm.csv.metadata
    value:
      displayName: Shop Operator
      annotations: {description: Runs web shops.}
      provider: {name: Steward}
      installModes:
        - {type: AllNamespaces, supported: true}
---
schema: olm.bundle
package: shop-operator
name: shop-operator.v1.1.0
image: registry.example/shop-bundle:v1.1.0
relatedImages:
  - {name: operator, image: "registry.example/shop-operator:v1.1.0"}
properties:
  - type: olm.package
    value: {packageName: shop-operator, version: 1.1.0}
  - type: olm.gvk
    value: {group: shop.example.com, version: v1, kind: Shop}
  - type: olm.gvk.required
    value: {group: database.example.com, version: v1, kind: Database}
  - type: olm.csv.metadata
    value:
      displayName: Shop Operator
      annotations: {description: Runs web shops.}
      provider: {name: Steward}
      installModes:
        - {type: AllNamespaces, supported: true}
---
schema: olm.bundle
package: shop-operator
name: shop-operator.v1.1.1
image: registry.example/shop-bundle:v1.1.1
relatedImages:
  - {name: operator, image: "registry.example/shop-operator:v1.1.1"}
properties:
  - type: olm.package
    value: {packageName: shop-operator, version: 1.1.1}
  - type: olm.gvk
    value: {group: shop.example.com, version: v1, kind: Shop}
  - type: olm.gvk.required
    value: {group: database.example.com, version: v1, kind: Database}
  - type: olm.csv.metadata
    value:
      displayName: Shop Operator
      annotations: {description: Runs web shops.}
      provider: {name: Steward}
      installModes:
        - {type: AllNamespaces, supported: true}
---
schema: olm.bundle
package: shop-operator
name: shop-operator.v2.0.0
image: registry.example/shop-bundle:v2.0.0
relatedImages:
  - {name: operator, image: "registry.example/shop-operator:v2.0.0"}
properties:
  - type: olm.package
    value: {packageName: shop-operator, version: 2.0.0}
  - type: olm.gvk
    value: {group: shop.example.com, version: v1, kind: Shop}
  - type: olm.package.required
    value: {packageName: database-operator, versionRange: ">=4.10.0"}
  - type: olm.csv.metadata
    value:
      displayName: Shop Operator
      annotations: {description: Runs web shops.}
      provider: {name: Steward}
      installModes:
        - {type: AllNamespaces, supported: true}
