{{/* A role and its binding, from a dict of root, purpose (which names the rules), namespace (empty for cluster-wide) and, unless it is the operator's, account. */}}
{{- define "dns-status-operator.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $name := printf "%s-%s" (include "dns-status-operator.fullname" .root) .purpose }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "dns-status-operator.labels" .root | nindent 4 }}
rules:
  {{- include (printf "dns-status-operator.rules.%s" .purpose) .root | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "dns-status-operator.labels" .root | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ .account | default (include "dns-status-operator.serviceAccountName" .root) | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
