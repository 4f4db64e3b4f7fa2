{{- $securesMetrics := include "dns-status-operator.securesMetrics" . -}}
{{- $scheme := $securesMetrics | empty | ternary "HTTP" "HTTPS" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "dns-status-operator.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "dns-status-operator.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "dns-status-operator.selectorLabels" . | nindent 8 }}
        {{- range $key, $value := omit .Values.podLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
        {{ quote $key }}: {{ include "dns-status-operator.text" $value }}
        {{- end }}
      {{- if or .Values.annotations .Values.podAnnotations }}
      annotations:
        {{- with .Values.annotations }}
        checksum/annotations: {{ toYaml . | sha256sum | quote }}
        {{- end }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ quote $key }}: {{ include "dns-status-operator.text" $value }}
        {{- end }}
      {{- end }}
    spec:
      {{- include "dns-status-operator.pod" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "dns-status-operator.selectorLabels" . | nindent 14 }}
        {{- end }}
      containers:
        - name: dns-status-operator
          {{- include "dns-status-operator.container" . | nindent 10 }}
          args:
            - --profile={{ .Values.profile }}
            - --metrics-bind-addr=:{{ .Values.metrics.port }}
            {{- if $securesMetrics }}
            - --metrics-secure
            {{- end }}
            {{- if eq .Values.profile "openshift" }}
            - {{ printf "--cluster-operator-name=%s" .Values.openshift.clusterOperatorName | quote }}
            {{- else }}
            - --probe-interval={{ .Values.probeInterval }}
            - --degraded-after={{ .Values.degradedAfter }}
            {{- range $key, $value := .Values.thresholds }}
            - --{{ kebabcase $key }}={{ $value }}
            {{- end }}
            {{- if (.Values.agents).enabled }}
            - --agent-namespace={{ .Release.Namespace }}
            {{- end }}
            {{- with include "dns-status-operator.targetArgs" . | trim }}
            {{- . | nindent 12 }}
            {{- end }}
            {{- end }}
            - --leader-elect
            - --leader-elect-resource-name={{ include "dns-status-operator.fullname" . }}
            - --log-format={{ .Values.log.format }}
            {{- if .Values.log.debug }}
            - --debug
            {{- end }}
            {{- if .Values.annotations }}
            - --annotations=/etc/steward/annotations.yaml
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- if eq .Values.profile "openshift" }}
            - name: RELEASE_VERSION
              value: {{ .Values.openshift.releaseVersion | quote }}
            {{- range $variable, $key := dict "IMAGE" "coreDNSImage" "OPENSHIFT_CLI_IMAGE" "cliImage" "KUBE_RBAC_PROXY_IMAGE" "kubeRBACProxyImage" }}
            - name: {{ $variable }}
              value: {{ required (printf "the openshift profile needs openshift.%s" $key) (get $.Values.openshift $key) | quote }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
          readinessProbe:
            httpGet: {path: /readyz, port: metrics, scheme: {{ $scheme }}}
            {{- with .Values.readinessProbe }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics, scheme: {{ $scheme }}}
            {{- with .Values.livenessProbe }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      {{- if .Values.annotations }}
          volumeMounts:
            - {name: annotations, mountPath: /etc/steward, readOnly: true}
      volumes:
        - name: annotations
          configMap:
            name: {{ include "dns-status-operator.fullname" . | quote }}
      {{- end }}
