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
