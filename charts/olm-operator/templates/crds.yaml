{{- /*
Not in crds/, which Helm 4 applies over CRDs that others have installed, and which no Helm upgrades.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob (ternary "files/*crds/*.yaml" "files/crds/*.yaml" (not (empty (include "olm-operator.readsCatalogs" .)))) }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $crd.metadata.name | list | compact }}
{{- if not (include "olm-operator.madeByOthers" (dict "found" $found "release" $.Release)) }}
---
{{ dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) | mergeOverwrite $crd | toYaml }}
{{- end }}
{{- end }}
{{- end }}
