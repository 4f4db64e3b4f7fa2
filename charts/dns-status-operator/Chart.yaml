apiVersion: v2
name: dns-status-operator
description: Probes cluster DNS with real queries, and reports whether it works
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.25.0-0"
keywords: [dns, coredns, monitoring]
annotations:
  licenses: Apache-2.0
