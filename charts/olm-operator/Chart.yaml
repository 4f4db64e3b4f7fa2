apiVersion: v2
name: olm-operator
description: Runs the life of ClusterServiceVersions, as a drop-in for the olm-operator of Operator Lifecycle Manager v0
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
keywords: [olm, operators]
annotations:
  licenses: Apache-2.0
