apiVersion: v2
name: olm-operator
description: Installs and upgrades operators from catalogs, as a drop-in for Operator Lifecycle Manager v0 in one process
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.25.0-0"
keywords: [olm, operators]
annotations:
  licenses: Apache-2.0
