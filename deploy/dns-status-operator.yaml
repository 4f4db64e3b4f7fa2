# Rendered from charts/ by `cargo xtask manifests`. See docs/how-to/install.md.
---
apiVersion: v1
kind: Namespace
metadata:
  name: dns-status-operator
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "dns-status-operator"
  namespace: "dns-status-operator"
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "dns-status-operator-metrics"
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dns-status-operator-scrapes
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
rules:
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dns-status-operator-status
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [list, watch]
  - apiGroups: [steward.dev]
    resources: [dnsreports]
    verbs: [list, watch, create]
  - apiGroups: [steward.dev]
    resources: [dnsreports/status]
    resourceNames: ["cluster"]
    verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: dns-status-operator-workload
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: ["coredns","dns-default","kube-dns","rke2-coredns-rke2-coredns"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dns-status-operator-scrapes
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: dns-status-operator-scrapes
subjects:
  - kind: ServiceAccount
    name: "dns-status-operator"
    namespace: "dns-status-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dns-status-operator-status
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: dns-status-operator-status
subjects:
  - kind: ServiceAccount
    name: "dns-status-operator"
    namespace: "dns-status-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: dns-status-operator-workload
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: dns-status-operator-workload
subjects:
  - kind: ServiceAccount
    name: "dns-status-operator"
    namespace: "dns-status-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dns-status-operator-events
  namespace: "default"
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
rules:
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: dns-status-operator-lease
  namespace: "dns-status-operator"
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: ["dns-status-operator"]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: dns-status-operator-events
  namespace: "default"
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: dns-status-operator-events
subjects:
  - kind: ServiceAccount
    name: "dns-status-operator"
    namespace: "dns-status-operator"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: dns-status-operator-lease
  namespace: "dns-status-operator"
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: dns-status-operator-lease
subjects:
  - kind: ServiceAccount
    name: "dns-status-operator"
    namespace: "dns-status-operator"
---
apiVersion: v1
kind: Service
metadata:
  name: "dns-status-operator"
  namespace: "dns-status-operator"
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
spec:
  selector:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
  # A replica that is not ready has the most to tell.
  publishNotReadyAddresses: true
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "dns-status-operator"
  namespace: "dns-status-operator"
  labels:
    app.kubernetes.io/name: dns-status-operator
    app.kubernetes.io/instance: "dns-status-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: dns-status-operator
      app.kubernetes.io/instance: "dns-status-operator"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: dns-status-operator
        app.kubernetes.io/instance: "dns-status-operator"
    spec:
      serviceAccountName: "dns-status-operator"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: dns-status-operator
              app.kubernetes.io/instance: "dns-status-operator"
      containers:
        - name: dns-status-operator
          image: "registry.invalid/dns-status-operator:0.2.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop:
              - ALL
            readOnlyRootFilesystem: true
          resources:
            limits:
              memory: 128Mi
            requests:
              cpu: 10m
              memory: 24Mi
          args:
            - --profile=kubernetes
            - --metrics-bind-addr=:8080
            - --metrics-secure
            - --probe-interval=10s
            - --degraded-after=2m
            - --max-loss-percent=5
            - --max-slow-percent=20
            - --slow-after=250ms
            - --leader-elect
            - --leader-elect-resource-name=dns-status-operator
            - --log-format=text
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - name: metrics
              containerPort: 8080
          readinessProbe:
            httpGet: {path: /readyz, port: metrics, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics, scheme: HTTPS}
            failureThreshold: 6
            periodSeconds: 10
            timeoutSeconds: 5
