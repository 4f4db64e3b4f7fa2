{{- if .Values.prometheusRule.enabled }}
{{- $file := .Files.Get "files/alerts.yaml" | fromYaml }}
{{- range $group := $file.groups }}
{{- $rules := list }}
{{- range $rule := $group.rules }}
{{- if not (has $rule.alert $.Values.prometheusRule.disabled) }}
{{- with $.Values.prometheusRule.runbookUrl }}
{{- $_ := set $rule.annotations "runbook_url" (printf "%s#%s" . (lower $rule.alert)) }}
{{- end }}
{{- $rules = append $rules $rule }}
{{- end }}
{{- end }}
{{- $_ := set $group "rules" $rules }}
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "olm-operator.metadata" . | nindent 2 }}
    {{- range $key, $value := .Values.prometheusRule.labels }}
    {{ quote $key }}: {{ include "olm-operator.text" $value }}
    {{- end }}
spec:
  {{- toYaml $file | nindent 2 }}
{{- end }}
