apiVersion: v1
kind: Service
metadata:
  {{- include "olm-operator.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "olm-operator.selectorLabels" . | nindent 4 }}
  # A replica that is not ready has the most to tell.
  publishNotReadyAddresses: true
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
{{- if contains "packages" (include "olm-operator.roles" .) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "olm-operator.packageService" . | quote }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "olm-operator.labels" . | nindent 4 }}
spec:
  selector:
    {{- include "olm-operator.selectorLabels" . | nindent 4 }}
  # No namespace can be deleted while this API is down, so it must not go when another role is not ready.
  publishNotReadyAddresses: true
  ports:
    - name: https
      port: 5443
      targetPort: packages
{{- end }}
