{{/* What the operator's pods and the test pod share. */}}
{{- define "dns-status-operator.pod" -}}
serviceAccountName: {{ include "dns-status-operator.serviceAccountName" . | quote }}
enableServiceLinks: false
securityContext:
  {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{/* Empty if /metrics is open. Values that are reused from a release without this value get the safe default. */}}
{{- define "dns-status-operator.securesMetrics" -}}
{{- if ne (toString .Values.metrics.secure) "false" }}true{{ end }}
{{- end }}

{{- define "dns-status-operator.image" -}}
{{- $repository := required "set image.repository: no image is published, so push one with `cargo xtask image --push REGISTRY` and pass --set image.repository=REGISTRY/dns-status-operator" .Values.image.repository }}
{{- $tag := .Values.image.tag | default .Chart.AppVersion | toString }}
{{- /* A values file gives every unquoted number as a float. */}}
{{- if kindIs "float64" .Values.image.tag }}{{ $tag = toString (int64 .Values.image.tag) }}{{ end -}}
image: "{{ $repository }}:{{ $tag }}{{ with .Values.image.digest }}@{{ . }}{{ end }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  {{- toYaml .Values.securityContext | nindent 2 }}
{{- end }}

{{- define "dns-status-operator.container" -}}
{{ include "dns-status-operator.image" . }}
resources:
  {{- toYaml .Values.resources | nindent 2 }}
{{- end }}
