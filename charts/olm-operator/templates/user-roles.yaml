{{- /*
Whoever can subscribe gets what the operator's CSV asks for, unless the namespace's OperatorGroup names a
ServiceAccount. So the edit role is not aggregated to Kubernetes' own: an admin binds it where the group is scoped.
*/}}
{{- if and .Values.rbac.create (.Values.userRoles | default dict).create (include "olm-operator.readsCatalogs" .) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-view" (include "olm-operator.fullname" .) | quote }}
  labels:
    {{- include "olm-operator.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [operators.coreos.com]
    resources: [catalogsources, clusterserviceversions, installplans, operatorgroups, subscriptions]
    verbs: [get, list, watch]
  - apiGroups: [steward.dev]
    resources: [upgradepolicies]
    verbs: [get, list, watch]
  - apiGroups: [packages.operators.coreos.com]
    resources: [packagemanifests, packagemanifests/icon]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ printf "%s-edit" (include "olm-operator.fullname" .) | quote }}
  labels:
    {{- include "olm-operator.labels" . | nindent 4 }}
rules:
  - apiGroups: [operators.coreos.com]
    resources: [subscriptions]
    verbs: [create, update, patch, delete]
  - apiGroups: [operators.coreos.com]
    resources: [catalogsources, clusterserviceversions, installplans]
    verbs: [delete]
{{- end }}
