{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "dns-status-operator.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.serviceMonitor.labels }}
    {{ quote $key }}: {{ include "dns-status-operator.text" $value }}
    {{- end }}
spec:
  selector:
    matchLabels:
      {{- include "dns-status-operator.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      # The series' own pod and node labels name the DNS server's, not the operator's.
      honorLabels: true
      {{- if include "dns-status-operator.securesMetrics" . }}
      scheme: https
      # The certificate is self-signed, so the token is one that is good for nothing but metrics.
      tlsConfig: {insecureSkipVerify: true}
      authorization:
        credentials:
          name: {{ printf "%s-metrics" (include "dns-status-operator.fullname" .) | quote }}
          key: token
      {{- end }}
{{- end }}
