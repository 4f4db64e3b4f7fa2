{{- if eq .Values.profile "kubernetes" }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "dns-status-operator.fullname" . }}-test
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  {{- include "dns-status-operator.pod" . | nindent 2 }}
  containers:
    - name: check
      {{- include "dns-status-operator.container" . | nindent 6 }}
      args:
        - check
        {{- with include "dns-status-operator.targetArgs" . | trim }}
        {{- . | nindent 8 }}
        {{- end }}
      env:
        - name: NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
