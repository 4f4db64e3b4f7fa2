{{- if .Values.grafanaDashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "dns-status-operator.fullname" . }}-dashboard
  namespace: {{ default .Release.Namespace .Values.grafanaDashboard.namespace | quote }}
  labels:
    {{- include "dns-status-operator.labels" . | nindent 4 }}
    {{- range $key, $value := .Values.grafanaDashboard.labels }}
    {{ quote $key }}: {{ include "dns-status-operator.text" $value }}
    {{- end }}
data:
  dns-status-operator.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
