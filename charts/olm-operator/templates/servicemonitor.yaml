{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "olm-operator.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.serviceMonitor.labels }}
    {{ quote $key }}: {{ include "olm-operator.text" $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "olm-operator.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The series' own namespace label names the CSV's, not the operator's.
      honorLabels: true
      {{- if include "olm-operator.securesMetrics" . }}
      scheme: https
      # The certificate is self-signed, so the token is one that is good for nothing but metrics.
      tlsConfig: {insecureSkipVerify: true}
      authorization:
        credentials:
          name: {{ printf "%s-metrics" (include "olm-operator.fullname" .) | quote }}
          key: token
      {{- end }}
{{- end }}
