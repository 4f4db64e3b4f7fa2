{{/*
The roles, joined by commas. Values that are reused from a release which knew no roles give the one that it had, and so
does a cluster that lacks the CRDs of the others and is not to be given them. So does a release that is kept to some
namespaces, since the other roles serve all of them.
*/}}
{{- define "olm-operator.roles" -}}
{{- $isLive := lookup "v1" "Namespace" "" "kube-system" }}
{{- $lacksCrds := and $isLive (not .Values.crds.install) (not (.Capabilities.APIVersions.Has "operators.coreos.com/v1alpha1/CatalogSource")) }}
{{- ternary "csv" (.Values.roles | default (list "csv") | join ",") (not (empty (or $lacksCrds .Values.watchedNamespaces))) }}
{{- end }}

{{/* Empty unless the process reads catalogs. */}}
{{- define "olm-operator.readsCatalogs" -}}
{{- if ne (include "olm-operator.roles" .) "csv" }}true{{ end }}
{{- end }}

{{/* To move it would cut every Subscription off from its source, so the Deployment remembers it. */}}
{{- define "olm-operator.globalCatalogNamespace" -}}
{{- $namespace := .Release.Namespace }}
{{- range (lookup "apps/v1" "Deployment" "" "").items }}
{{- /* Any tenant can give a Deployment this label, so only upstream's own namespaces count. */}}
{{- if and (eq (get (.metadata.labels | default dict) "app") "catalog-operator") (has .metadata.namespace (list "olm" "operator-lifecycle-manager")) }}
{{- $namespace = .metadata.namespace }}
{{- end }}
{{- end }}
{{- $own := lookup "apps/v1" "Deployment" .Release.Namespace (include "olm-operator.fullname" .) }}
{{- .Values.globalCatalogNamespace | default (dig "metadata" "annotations" "steward.dev/global-namespace" "" $own) | default $namespace }}
{{- end }}

{{- define "olm-operator.packageService" -}}
{{- printf "%s-packages" (include "olm-operator.fullname" . | trunc 49 | trimSuffix "-") }}
{{- end }}

{{- define "olm-operator.catalogArgs" -}}
{{- $pull := .Values.pull | default dict }}
{{- $image := (include "olm-operator.container" . | fromYaml).image }}
- --roles={{ include "olm-operator.roles" . }}
- --global-namespace={{ include "olm-operator.globalCatalogNamespace" . }}
- --package-service=$(POD_NAMESPACE)/{{ include "olm-operator.packageService" . }}
- --package-owner={{ include "olm-operator.fullname" . }}
- --set-workload-user-id
{{- range list "opmImage" "configmapServerImage" "util-image" }}
- {{ printf "--%s=%s" . $image | quote }}
{{- end }}
- --pull={{ $pull.mode | default "direct" }}
- --cache-size={{ $pull.cacheSize | default 1024 | int64 }}
{{- with $pull.secret }}
- {{ printf "--pull-secret=$(POD_NAMESPACE)/%s" . | quote }}
{{- end }}
{{- if $pull.caConfigMap }}
- --registry-ca=/etc/steward-registry/ca.crt
{{- end }}
{{- range $source, $mirror := $pull.mirrors }}
- {{ printf "--registry-mirror=%s=%s" $source $mirror | quote }}
{{- end }}
{{- range $pull.plainHttpRegistries }}
- {{ printf "--plain-http-registry=%s" . | quote }}
{{- end }}
{{- end }}
