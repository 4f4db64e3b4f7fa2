{{- if .Values.grafanaDashboard.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "olm-operator.fullname" . }}-dashboard
  namespace: {{ default .Release.Namespace .Values.grafanaDashboard.namespace | quote }}
  labels:
    {{- include "olm-operator.labels" . | nindent 4 }}
    {{- range $key, $value := .Values.grafanaDashboard.labels }}
    {{ quote $key }}: {{ include "olm-operator.text" $value }}
    {{- end }}
data:
  olm-operator.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
