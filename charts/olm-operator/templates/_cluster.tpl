{{/* Empty where the chart is only rendered, as by `helm template` and Argo CD. `lookup` then finds nothing. */}}
{{- define "olm-operator.seesCluster" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}

{{/*
The annotations of an object whose CRD comes with this release. Helm cannot create both at once, so there the object is a
hook, with the marks by which the next upgrade adopts it. A hook's default policy would delete it on a rerun.
Argo CD can create both, and would never sync a hook's edits, so a rendering gets an ordinary object.
*/}}
{{- define "olm-operator.afterItsCrd" -}}
{{- if include "olm-operator.seesCluster" . -}}
helm.sh/hook: post-install,post-upgrade
helm.sh/hook-delete-policy: hook-failed
meta.helm.sh/release-name: {{ quote .Release.Name }}
meta.helm.sh/release-namespace: {{ quote .Release.Namespace }}
{{- else -}}
argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true
{{- end }}
{{- end }}

{{/*
Helm 3 adopts a hook's object without writing it, so it would drop a change that comes with that upgrade, and say nothing.
The first of these annotates the hook, and the second refuses such a change. Both take `release` and `spec`.
*/}}
{{- define "olm-operator.hookRecord" -}}
steward.dev/hook: {{ printf "%d %s" (int .release.Revision) (toJson .spec | sha256sum) | quote }}
{{- end }}

{{- define "olm-operator.refuseChangeAtAdoption" -}}
{{- $record := dig "metadata" "annotations" "steward.dev/hook" "" .found | splitList " " }}
{{- $isAdoption := eq (first $record) (sub .release.Revision 1 | toString) }}
{{- if and (hasPrefix "v3." .helm) $isAdoption (ne (last $record) (toJson .spec | sha256sum)) }}
{{- fail (printf "Helm 3 cannot change %s %s in the first upgrade after creating it. Run this upgrade once with its old values, and then again with the new ones." .found.kind .found.metadata.name) }}
{{- end }}
{{- end }}
