{{/* The name of the release's objects, short enough to take a suffix. */}}
{{- define "dns-status-operator.fullname" -}}
{{- $name := default .Chart.Name .Values.nameOverride }}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- default $full .Values.fullnameOverride | trunc 50 | trimSuffix "-" }}
{{- end }}

{{- define "dns-status-operator.serviceAccountName" -}}
{{- if .Values.serviceAccount.create }}
{{- default (include "dns-status-operator.fullname" .) .Values.serviceAccount.name }}
{{- else }}
{{- required "set serviceAccount.name when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "dns-status-operator.selectorLabels" -}}
app.kubernetes.io/name: dns-status-operator
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "dns-status-operator.labels" -}}
{{ include "dns-status-operator.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/part-of: steward
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end }}

{{- define "dns-status-operator.metadata" -}}
name: {{ include "dns-status-operator.fullname" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "dns-status-operator.labels" . | nindent 2 }}
{{- end }}

{{/* Not empty if any of the live objects in `found` belongs to something other than `release`. */}}
{{- define "dns-status-operator.madeByOthers" -}}
{{- range .found }}
{{- $annotations := .metadata.annotations | default dict }}
{{- if ne (get $annotations "meta.helm.sh/release-name") $.release.Name }}true{{ end }}
{{- if ne (get $annotations "meta.helm.sh/release-namespace") $.release.Namespace }}true{{ end }}
{{- end }}
{{- end }}

{{/* A label's or annotation's value. Helm reads every number as a float, which `quote` would print as 1.234567e+06. */}}
{{- define "dns-status-operator.text" -}}
{{ kindIs "string" . | ternary (toString .) (toJson .) | quote }}
{{- end }}
