{{- include "olm-operator.refuseRivals" . -}}
{{- $readsCatalogs := include "olm-operator.readsCatalogs" . -}}
{{- $authorities := and $readsCatalogs (.Values.pull | default dict).caConfigMap -}}
{{- $signaturePolicy := include "olm-operator.signaturePolicy" . -}}
{{- $securesMetrics := include "olm-operator.securesMetrics" . -}}
{{- $scheme := $securesMetrics | empty | ternary "HTTP" "HTTPS" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "olm-operator.metadata" . | nindent 2 }}
  {{- if $readsCatalogs }}
  annotations:
    steward.dev/global-namespace: {{ include "olm-operator.globalCatalogNamespace" . | quote }}
  {{- end }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels:
      {{- include "olm-operator.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "olm-operator.selectorLabels" . | nindent 8 }}
        {{- range $key, $value := omit .Values.podLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
        {{ quote $key }}: {{ include "olm-operator.text" $value }}
        {{- end }}
      {{- if or .Values.annotations $signaturePolicy .Values.podAnnotations }}
      annotations:
        {{- with .Values.annotations }}
        checksum/annotations: {{ toYaml . | sha256sum | quote }}
        {{- end }}
        {{- with $signaturePolicy }}
        checksum/signature-policy: {{ sha256sum . | quote }}
        {{- end }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ quote $key }}: {{ include "olm-operator.text" $value }}
        {{- end }}
      {{- end }}
    spec:
      {{- include "olm-operator.pod" . | nindent 6 }}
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
              {{- include "olm-operator.selectorLabels" . | nindent 14 }}
        {{- end }}
      containers:
        - name: olm-operator
          {{- include "olm-operator.container" . | nindent 10 }}
          args:
            - --namespace=$(POD_NAMESPACE)
            - --listen-address=:{{ .Values.metrics.port }}
            {{- if $securesMetrics }}
            - --metrics-secure
            {{- end }}
            {{- with .Values.watchedNamespaces }}
            - {{ printf "--watchedNamespaces=%s" (join "," .) | quote }}
            {{- end }}
            - --leader-elect
            - --leader-elect-resource-name={{ include "olm-operator.fullname" . }}
            - --log-format={{ .Values.log.format }}
            {{- if .Values.log.debug }}
            - --debug
            {{- end }}
            {{- if .Values.annotations }}
            - --annotations=/etc/steward/annotations.yaml
            {{- end }}
            {{- if eq (toString .Values.copiesWithoutTracking) "false" }}
            - --copies-without-tracking=false
            {{- end }}
            {{- if $readsCatalogs }}
            {{- include "olm-operator.catalogArgs" . | trim | nindent 12 }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_NAMESPACE
              valueFrom: {fieldRef: {fieldPath: metadata.namespace}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
            {{- if contains "packages" (include "olm-operator.roles" .) }}
            - name: packages
              containerPort: 5443
            {{- end }}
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
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.annotations }}
            - {name: annotations, mountPath: /etc/steward, readOnly: true}
            {{- end }}
            {{- if $authorities }}
            - {name: authorities, mountPath: /etc/steward-registry, readOnly: true}
            {{- end }}
            {{- if $signaturePolicy }}
            - {name: signatures, mountPath: /etc/steward-signatures, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if .Values.annotations }}
        - name: annotations
          configMap:
            name: {{ include "olm-operator.fullname" . | quote }}
        {{- end }}
        {{- if $signaturePolicy }}
        - name: signatures
          configMap:
            name: {{ printf "%s-signatures" (include "olm-operator.fullname" .) | quote }}
        {{- end }}
        {{- with $authorities }}
        - name: authorities
          configMap:
            name: {{ quote . }}
        {{- end }}
