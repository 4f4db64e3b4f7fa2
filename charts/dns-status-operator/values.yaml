image:
  # Required, since no image is published: `cargo xtask image --push REGISTRY` uploads REGISTRY/dns-status-operator.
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

# `kubernetes` probes DNS on any cluster, OpenShift included, and writes DNSReport `cluster`.
# `openshift` replaces the status controller of OpenShift's DNS operator, and writes a ClusterOperator.
profile: kubernetes

# How often a round of probes starts, and how long a fault must last to set Degraded.
probeInterval: 10s
degradedAfter: 2m

# A server that answers is Degraded all the same if more than these shares of its queries are slow or lost.
thresholds:
  slowAfter: 250ms
  maxSlowPercent: 20
  maxLossPercent: 5

# A small prober on each node, so that the report can name a node, a node cache, a path or a zone. It needs
# Kubernetes 1.30. A node without an agent is reported as unknown.
agents:
  enabled: false
  resources:
    requests: {cpu: 5m, memory: 12Mi}
    limits: {memory: 48Mi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists
  affinity: {}
  priorityClassName: ""

# Overrides for what is otherwise discovered.
dns:
  # NAMESPACE/NAME of the DNS Service, or `none`. Naming it also confines the right to list pods and workloads
  # to that namespace.
  service: ""
  # KIND/NAME of the Deployment or DaemonSet behind it, or `none`.
  workload: ""
  # The port of the DNS Service to query; 0 discovers it.
  port: 0
  clusterDomain: ""
  # The ConfigMaps that the operator may read. The Corefile says which Services are hidden on purpose, and
  # where CoreDNS serves its metrics.
  corefileConfigMaps: [coredns, dns-default, kube-dns, rke2-coredns-rke2-coredns]

# More servers to probe, such as a node cache: [169.254.20.10].
probeServers: []
# Test forwarding with two questions that name nobody's domain. A failure counts only once they have worked, so an
# air gap raises no alarm.
forwardingProbe: true
# Names outside the cluster that must resolve, in place of those questions: [example.com].
externalNames: []

# For the `openshift` profile only. Take the version and the images from the stock operator's environment.
openshift:
  clusterOperatorName: dns
  releaseVersion: ""
  coreDNSImage: ""
  cliImage: ""
  kubeRBACProxyImage: ""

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
  requests: {cpu: 10m, memory: 24Mi}
  limits: {memory: 128Mi}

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
  # The operator's series name pods and nodes, so serve them over TLS, and only for the token of an account that may get
  # /metrics. The certificate is self-signed. With false, anybody who can reach the pod can read the series. The agents'
  # series name nothing of the cluster, and stay open.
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
  # Further rules. DNS pods that listen on another port than 53, 5353 or dns.port need one, and so do
  # their metrics on another port than 9153.
  extraEgress: []

podDisruptionBudget:
  enabled: false
  maxUnavailable: 1
