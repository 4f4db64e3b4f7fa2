{{- with include "olm-operator.signaturePolicy" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ printf "%s-signatures" (include "olm-operator.fullname" $) | quote }}
  namespace: {{ $.Release.Namespace | quote }}
  labels:
    {{- include "olm-operator.labels" $ | nindent 4 }}
data:
  policy.json: {{ quote . }}
{{- end }}
