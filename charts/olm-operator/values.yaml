image:
  # Required, since no image is published: `cargo xtask image --push REGISTRY` uploads REGISTRY/olm-operator.
  repository: ""
  # Defaults to the chart's appVersion.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Lease picks one writer, so a second replica is a warm standby.
replicaCount: 1

# Install the CRDs that are missing, and upgrade those that this release installed. `helm uninstall` keeps them.
crds:
  install: true

# A namespace with an OperatorGroup that targets all namespaces, ready for cluster-wide operators. What exists
# already is left alone, and `helm uninstall` keeps both.
globalOperatorGroup:
  create: true
  namespace: operators
  name: global-operators
  # The Pod Security level that the namespace gets when it is created, or "" for none. Upstream's is baseline too.
  podSecurity: baseline

# Manage CSVs in these namespaces only. Empty means all.
watchedNamespaces: []

# Annotations for the objects that the operator creates, by component; see docs/annotations.md.
#   all: {example.com/team: platform}
annotations: {}

log:
  # `text` or `json`.
  format: text
  debug: false

extraArgs: []
extraEnv: []

resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {memory: 256Mi}

nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# By default, replicas prefer different nodes.
topologySpreadConstraints: []
priorityClassName: ""

podLabels: {}
podAnnotations: {}

# These meet the restricted Pod Security profile. The image's user is 65532, and any other works as well.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

readinessProbe: {periodSeconds: 5, timeoutSeconds: 3}
livenessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}

nameOverride: ""
fullnameOverride: ""
serviceAccount:
  create: true
  name: ""
  annotations: {}
rbac:
  create: true

metrics:
  port: 8080

# The next two need the Prometheus Operator's CRDs. `labels` are for your Prometheus's selectors.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
prometheusRule:
  enabled: false
  labels: {}
  # Names of alerts to leave out.
  disabled: []
  # Where you host docs/runbooks.md. Each alert then links to its section.
  runbookUrl: ""

# A ConfigMap for Grafana's dashboard sidecar.
grafanaDashboard:
  enabled: false
  # Defaults to the release's.
  namespace: ""
  labels:
    grafana_dashboard: "1"

networkPolicy:
  enabled: false
  # Peers that may scrape. Empty means any.
  metricsFrom: []
  apiServerPorts: [443, 6443]
  extraEgress: []

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1
