{{/* The flags that say what to probe, for the operator and for `check` alike. */}}
{{- define "dns-status-operator.targetArgs" -}}
{{- $dns := .Values.dns }}
{{- range $flag, $value := dict "dns-service" $dns.service "workload" $dns.workload "dns-port" (int $dns.port) "cluster-domain" $dns.clusterDomain }}
{{- if $value }}
- {{ printf "--%s=%v" $flag $value | quote }}
{{- end }}
{{- end }}
{{- range .Values.probeServers }}
- {{ printf "--probe-server=%s" . | quote }}
{{- end }}
{{- if eq (toString .Values.forwardingProbe) "false" }}
- --no-forwarding-probe
{{- end }}
{{- range .Values.externalNames }}
- {{ printf "--external-name=%s" . | quote }}
{{- end }}
{{- end }}
