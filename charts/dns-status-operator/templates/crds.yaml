{{- /*
Not in crds/, which Helm 4 applies over CRDs that others have installed, and which no Helm upgrades.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name | list | compact }}
{{- $needed := or (eq $crd.spec.names.kind "DNSReport") ($.Values.agents).enabled }}
{{- if and $needed (not (include "dns-status-operator.madeByOthers" (dict "found" $found "release" $.Release))) }}
---
{{ dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) | mergeOverwrite $crd | toYaml }}
{{- end }}
{{- end }}
{{- end }}
