{{- /*
Stops `helm uninstall` while any object has one of the controller's finalizers, since its namespace could then never be
deleted. Older versions of Helm print only the name of a hook that fails, so the name gives the advice.
*/}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ printf "%s-uninstall-operators-first" (include "olm-operator.fullname" . | trunc 37 | trimSuffix "-") | quote }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  restartPolicy: Never
  {{- include "olm-operator.pod" . | nindent 2 }}
  containers:
    - name: check
      {{- include "olm-operator.container" . | nindent 6 }}
      args:
        - --check-unused
        {{- with .Values.watchedNamespaces }}
        - {{ printf "--watchedNamespaces=%s" (join "," .) | quote }}
        {{- end }}
      {{- with .Values.extraEnv }}
      env:
        {{- toYaml . | nindent 8 }}
      {{- end }}
