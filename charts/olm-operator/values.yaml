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

# The jobs that the process does: `csv` runs operators, `catalog` serves Subscriptions, and `packages` lists what the
# catalogs offer. The last two hold back for as long as upstream's catalog operator and package server are there.
roles: [csv, catalog, packages]

# The namespace whose CatalogSources every namespace sees. By default it stays what it is, and begins as that of
# upstream's catalog operator if there is one, and otherwise as the release's. Set it for Argo CD and other tools
# that only render the chart, since they cannot see what it is.
globalCatalogNamespace: ""

# CatalogSources to create there. Each has a name, and otherwise the fields of a CatalogSource's spec.
#   - {name: team, image: registry.example/team/catalog:latest, pollInterval: 10m}
catalogs: []
# The community's catalog, from OperatorHub.io.
operatorHub:
  enabled: false
  image: quay.io/operatorhubio/catalog:latest
  pollInterval: 60m

# UpgradePolicies to create; see docs/olm/policies.md. Only a cluster admin may change them.
#   - name: production
#     spec: {minimumAge: 72h, approvalFor: [NewRights]}
upgradePolicies: []

pull:
  # `direct`, by the process itself, or `pods`, by the nodes. The rest is for `direct`; for a proxy, use extraEnv.
  mode: direct
  # A pull secret in the release's namespace, for the catalogs of globalCatalogNamespace.
  secret: ""
  # Further namespaces whose catalogs may use that secret. Whoever can create a CatalogSource there can pull with it.
  secretNamespaces: []
  # A ConfigMap in the release's namespace whose `ca.crt` has further authorities to trust.
  caConfigMap: ""
  # Where to look first for the images of a registry or a repository.
  #   quay.io: mirror.example/quay
  mirrors: {}
  plainHttpRegistries: []
  # The most that unpacked catalogs may take of the node's disk, in MiB.
  cacheSize: 1024
  # The most memory that catalogs may keep, in MiB. The default of 96 fits the memory limit below.
  # If you raise this, raise that limit by twice as much.
  catalogMemory:
  # A containers-policy.json, as a YAML object or as JSON text. Only images that meet it are used, in either mode.
  # Give keys as `keyData`, since the pod has no other file of yours.
  signaturePolicy:

# Creates two ClusterRoles. The view role lets those who may view a namespace see its operators.
# The edit role lets its holders subscribe. Bind it yourself, and only where the OperatorGroup names a ServiceAccount.
userRoles:
  create: true

# Leave the marks by which Argo CD and Flux track an object off the copies of a CSV, or they would prune the copies.
copiesWithoutTracking: true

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

# Manage CSVs in these namespaces only. Empty means all. With a list, only the csv role runs.
watchedNamespaces: []

# Annotations for the objects that the operator creates, by component; see docs/operating/annotations.md.
#   all: {example.com/team: platform}
annotations: {}

log:
  # `text` or `json`.
  format: text
  debug: false

extraArgs: []
extraEnv: []

resources:
  requests: {cpu: 10m, memory: 64Mi}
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
  # Without this, the package API is registered only while there is a ClusterRole with the Deployment's name.
  create: true

metrics:
  port: 8080
  # The series name tenants, so serve them over TLS, and only for the token of an account that may get /metrics.
  # The certificate is self-signed. With false, anybody who can reach the pod can read the series.
  secure: true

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
  # Where you host docs/on-call/runbooks.md. Each alert then links to its section.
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
  # Where catalogs are read from.
  catalogPorts: [443, 50051]
  extraEgress: []

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1
