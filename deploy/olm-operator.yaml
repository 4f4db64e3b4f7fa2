# Rendered from charts/ by `cargo xtask manifests`. See docs/how-to/install.md.
---
apiVersion: v1
kind: Namespace
metadata:
  name: olm-operator
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "olm-operator"
  namespace: "olm-operator"
  labels:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "olm-operator-metrics"
  labels:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "olm-operator"
  labels:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
# The operator grants whatever a CSV asks for, so it is as good as cluster-admin. It cannot impersonate.
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection, escalate, bind]
  - nonResourceURLs: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "olm-operator-view"
  labels:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [operators.coreos.com]
    resources: [catalogsources, clusterserviceversions, installplans, operatorgroups, subscriptions]
    verbs: [get, list, watch]
  - apiGroups: [steward.dev]
    resources: [upgradepolicies]
    verbs: [get, list, watch]
  - apiGroups: [packages.operators.coreos.com]
    resources: [packagemanifests, packagemanifests/icon]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: "olm-operator-edit"
  labels:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
rules:
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions]
    verbs: [create, update, patch, delete]
  - apiGroups: [operators.coreos.com]
    resources: [catalogsources, clusterserviceversions, installplans]
    verbs: [delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "olm-operator"
  labels:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: "olm-operator"
subjects:
  - kind: ServiceAccount
    name: "olm-operator"
    namespace: "olm-operator"
---
apiVersion: v1
kind: Service
metadata:
  name: "olm-operator"
  namespace: "olm-operator"
  labels:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
spec:
  selector:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
  # A replica that is not ready has the most to tell.
  publishNotReadyAddresses: true
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: v1
kind: Service
metadata:
  name: "olm-operator-packages"
  namespace: "olm-operator"
  labels:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
spec:
  selector:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
  # No namespace can be deleted while this API is down, so it must not go when another role is not ready.
  publishNotReadyAddresses: true
  ports:
    - name: https
      port: 5443
      targetPort: packages
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: "olm-operator"
  namespace: "olm-operator"
  labels:
    app.kubernetes.io/name: olm-operator
    app.kubernetes.io/instance: "olm-operator"
    app.kubernetes.io/version: "0.2.0"
    app.kubernetes.io/part-of: steward
  annotations:
    steward.dev/global-namespace: "olm-operator"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: olm-operator
      app.kubernetes.io/instance: "olm-operator"
  template:
    metadata:
      labels:
        app.kubernetes.io/name: olm-operator
        app.kubernetes.io/instance: "olm-operator"
    spec:
      serviceAccountName: "olm-operator"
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
              app.kubernetes.io/name: olm-operator
              app.kubernetes.io/instance: "olm-operator"
      containers:
        - name: olm-operator
          image: "registry.invalid/olm-operator:0.2.0"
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
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 64Mi
          args:
            - --namespace=$(POD_NAMESPACE)
            - --listen-address=:8080
            - --metrics-secure
            - --leader-elect
            - --leader-elect-resource-name=olm-operator
            - --log-format=text
            - --roles=csv,catalog,packages
            - --global-namespace=olm-operator
            - --package-service=$(POD_NAMESPACE)/olm-operator-packages
            - --package-owner=olm-operator
            - --set-workload-user-id
            - "--opmImage=registry.invalid/olm-operator:0.2.0"
            - "--configmapServerImage=registry.invalid/olm-operator:0.2.0"
            - "--util-image=registry.invalid/olm-operator:0.2.0"
            - --pull=direct
            - --cache-size=1024
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
          ports:
            - name: metrics
              containerPort: 8080
            - name: packages
              containerPort: 5443
          readinessProbe:
            httpGet: {path: /readyz, port: metrics, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics, scheme: HTTPS}
            failureThreshold: 6
            periodSeconds: 10
            timeoutSeconds: 5
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
