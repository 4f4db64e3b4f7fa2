{{- /*
Both objects outlive the release, since deleting either would take down the operators installed there. Neither is
rendered where somebody else has made one: a second group in the namespace would fail every CSV in it.
*/}}
{{- with .Values.globalOperatorGroup }}
{{- if .create }}
{{- $namespaces := lookup "v1" "Namespace" "" .namespace | list | compact }}
{{- $groups := list }}
{{- $served := $.Capabilities.APIVersions.Has "operators.coreos.com/v1/OperatorGroup" }}
{{- if $served }}
{{- $groups = (lookup "operators.coreos.com/v1" "OperatorGroup" .namespace "").items }}
{{- end }}
{{- if not (or (eq .namespace $.Release.Namespace) (include "olm-operator.madeByOthers" (dict "found" $namespaces "release" $.Release))) }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .namespace }}
  {{- /* A namespace that exists keeps its level: a stricter one could keep an installed operator's pods from starting. */}}
  {{- $level := .podSecurity }}
  {{- range $namespaces }}
  {{- $level = get (.metadata.labels | default dict) "pod-security.kubernetes.io/enforce" }}
  {{- end }}
  {{- with $level }}
  labels:
    pod-security.kubernetes.io/enforce: {{ . }}
  {{- end }}
  annotations:
    helm.sh/resource-policy: keep
{{- end }}
{{- if not (include "olm-operator.madeByOthers" (dict "found" $groups "release" $.Release)) }}
{{- range $group := $groups }}
{{- if ne $group.metadata.name $.Values.globalOperatorGroup.name }}
{{- fail (printf "globalOperatorGroup.name has changed, and a second group would fail every CSV beside it: set it back to %s" $group.metadata.name) }}
{{- end }}
{{- end }}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata:
  name: {{ quote .name }}
  namespace: {{ quote .namespace }}
  annotations:
    helm.sh/resource-policy: keep
    {{- if and (not $served) (include "olm-operator.seesCluster" $) }}
    {{- /* As in olm-operator.afterItsCrd, but no upgrade adopts the group, so none undoes an admin's edits to it. */}}
    helm.sh/hook: post-install,post-upgrade
    helm.sh/hook-delete-policy: hook-failed
    {{- end }}
spec: {}
{{- end }}
{{- end }}
{{- end }}
