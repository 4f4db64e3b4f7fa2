{{- if .Values.annotations }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "dns-status-operator.metadata" . | nindent 2 }}
data:
  annotations.yaml: |
    {{- toYaml .Values.annotations | nindent 4 }}
{{- end }}
