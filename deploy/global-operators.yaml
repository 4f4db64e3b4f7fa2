# Rendered from charts/ by `cargo xtask manifests`. See docs/how-to/install.md.
---
apiVersion: v1
kind: Namespace
metadata:
  name: "operators"
  labels:
    pod-security.kubernetes.io/enforce: baseline
  annotations:
    helm.sh/resource-policy: keep
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata:
  name: "global-operators"
  namespace: "operators"
  annotations:
    helm.sh/resource-policy: keep
spec: {}
