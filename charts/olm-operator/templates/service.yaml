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
