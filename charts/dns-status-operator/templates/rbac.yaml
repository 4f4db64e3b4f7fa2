{{- define "dns-status-operator.rules.status" -}}
{{- $group := "steward.dev" }}
{{- $resource := "dnsreports" }}
{{- $name := "cluster" }}
{{- if eq .Values.profile "openshift" }}
{{- $group = "config.openshift.io" }}
{{- $resource = "clusteroperators" }}
{{- $name = .Values.openshift.clusterOperatorName -}}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [list, watch]
- apiGroups: [operator.openshift.io]
  resources: [dnses]
  verbs: [list, watch]
{{- else -}}
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch]
{{- end }}
- apiGroups: [{{ $group }}]
  resources: [{{ $resource }}]
  verbs: [list, watch, create]
- apiGroups: [{{ $group }}]
  resources: [{{ $resource }}/status]
  resourceNames: [{{ quote $name }}]
  verbs: [update]
{{- if .Values.annotations }}
- apiGroups: [{{ $group }}]
  resources: [{{ $resource }}]
  resourceNames: [{{ quote $name }}]
  verbs: [patch]
{{- end }}
{{- end }}

{{- define "dns-status-operator.rules.workload" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
{{- if eq .Values.profile "openshift" }}
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list, watch]
{{- else }}
- apiGroups: [apps]
  resources: [daemonsets, deployments]
  verbs: [list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
{{- with .Values.dns.corefileConfigMaps }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: {{ toJson . }}
  verbs: [get, list, watch]
{{- end }}
{{- end }}
{{- end }}

{{- define "dns-status-operator.rules.events" -}}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "dns-status-operator.rules.lease" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "dns-status-operator.fullname" . | quote }}]
  verbs: [get, patch]
{{- end }}

{{- define "dns-status-operator.rules.scrapes" -}}
- apiGroups: [authentication.k8s.io]
  resources: [tokenreviews]
  verbs: [create]
- apiGroups: [authorization.k8s.io]
  resources: [subjectaccessreviews]
  verbs: [create]
{{- end }}

{{- define "dns-status-operator.rules.nodes" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list, watch]
{{- end }}

{{- define "dns-status-operator.rules.node-cache" -}}
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list, watch]
{{- end }}

{{- define "dns-status-operator.rules.planning" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [list, watch]
- apiGroups: [steward.dev]
  resources: [dnsnodereports]
  verbs: [list, watch]
- apiGroups: [steward.dev]
  resources: [dnsprobeplans]
  verbs: [list, watch, create, patch]
{{- end }}

{{- /* Where OwnerReferencesPermissionEnforcement is on, it takes `delete` to hand a report to the node's next pod. */}}
{{- define "dns-status-operator.rules.agent" -}}
- apiGroups: [steward.dev]
  resources: [dnsprobeplans]
  verbs: [list, watch]
- apiGroups: [steward.dev]
  resources: [dnsnodereports]
  verbs: [list, watch, create, patch, delete]
{{- end }}

{{- if .Values.rbac.create }}
{{- /* Unless the DNS Service is named, its namespace is known only once the operator has found it. */}}
{{- $workload := "" }}
{{- if eq .Values.profile "openshift" }}
{{- $workload = "openshift-dns" }}
{{- else if contains "/" .Values.dns.service }}
{{- $workload = dir .Values.dns.service }}
{{- end }}
{{- /* Events about a cluster-scoped object belong in `default`, except where the stock role of OpenShift rules that out. */}}
{{- $events := ternary .Release.Namespace "default" (eq .Release.Namespace "openshift-dns-operator") }}
{{- $grants := dict "status" "" "events" $events "lease" .Release.Namespace }}
{{- if or (eq .Values.profile "openshift") (ne .Values.dns.service "none") }}
{{- $_ := set $grants "workload" $workload }}
{{- end }}
{{- if include "dns-status-operator.securesMetrics" . }}
{{- $_ := set $grants "scrapes" "" }}
{{- end }}
{{- range $purpose, $namespace := $grants }}
{{- include "dns-status-operator.grant" (dict "root" $ "purpose" $purpose "namespace" $namespace) }}
{{- end }}
{{- if (.Values.agents).enabled }}
{{- range $purpose, $namespace := dict "nodes" "" "node-cache" "kube-system" "planning" .Release.Namespace }}
{{- include "dns-status-operator.grant" (dict "root" $ "purpose" $purpose "namespace" $namespace) }}
{{- end }}
{{- $account := include "dns-status-operator.agentName" . }}
{{- include "dns-status-operator.grant" (dict "root" $ "purpose" "agent" "namespace" .Release.Namespace "account" $account) }}
{{- end }}
{{- end }}
