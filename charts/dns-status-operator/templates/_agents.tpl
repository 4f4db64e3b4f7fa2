{{/* The name of the agents' DaemonSet and account. */}}
{{- define "dns-status-operator.agentName" -}}
{{ include "dns-status-operator.fullname" . }}-agent
{{- end }}

{{/* The operator finds its agents by the first of these. */}}
{{- define "dns-status-operator.agentSelectorLabels" -}}
app.kubernetes.io/name: dns-status-agent
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}
