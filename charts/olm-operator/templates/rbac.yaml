{{- if .Values.rbac.create }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "olm-operator.fullname" . | quote }}
  labels:
    {{- include "olm-operator.labels" . | nindent 4 }}
# The operator grants whatever a CSV asks for, so it is as good as cluster-admin. It cannot impersonate.
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection, escalate, bind]
  - nonResourceURLs: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "olm-operator.fullname" . | quote }}
  labels:
    {{- include "olm-operator.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "olm-operator.fullname" . | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "olm-operator.serviceAccountName" . | quote }}
    namespace: {{ .Release.Namespace | quote }}
{{- end }}
