{{/*
The roles, joined by commas. Values that are reused from a release which knew no roles give the one that it had, and so
does a cluster that lacks the CRDs of the others and is not to be given them. So does a release that is kept to some
namespaces, since the other roles serve all of them.
*/}}
{{- define "olm-operator.roles" -}}
{{- $lacksCrds := and (include "olm-operator.seesCluster" .) (not .Values.crds.install) (not (.Capabilities.APIVersions.Has "operators.coreos.com/v1alpha1/CatalogSource")) }}
{{- ternary "csv" (.Values.roles | default (list "csv") | join ",") (not (empty (or $lacksCrds .Values.watchedNamespaces))) }}
{{- end }}

{{/* Empty unless the process reads catalogs. */}}
{{- define "olm-operator.readsCatalogs" -}}
{{- if ne (include "olm-operator.roles" .) "csv" }}true{{ end }}
{{- end }}

{{/* To move it would cut every Subscription off from its source, so the Deployment remembers it. */}}
{{- define "olm-operator.globalCatalogNamespace" -}}
{{- $upstreams := list "olm" "operator-lifecycle-manager" }}
{{- $hasOlm := .Capabilities.APIVersions.Has "operators.coreos.com/v1alpha1/CatalogSource" }}
{{- if and $hasOlm (not (or .Values.globalCatalogNamespace (include "olm-operator.seesCluster" .) (has .Release.Namespace $upstreams))) }}
{{- fail (printf "set globalCatalogNamespace: this cluster has OLM's CRDs, and a rendering that cannot read the cluster cannot tell where its global CatalogSources are. `kubectl get catalogsources -A` shows them. It is olm if upstream's OLM came first, and otherwise %s" .Release.Namespace) }}
{{- end }}
{{- $namespace := .Release.Namespace }}
{{- range (lookup "apps/v1" "Deployment" "" "").items }}
{{- /* Any tenant can give a Deployment this label, so only upstream's own namespaces count. */}}
{{- if and (eq (get (.metadata.labels | default dict) "app") "catalog-operator") (has .metadata.namespace $upstreams) }}
{{- $namespace = .metadata.namespace }}
{{- end }}
{{- end }}
{{- $own := lookup "apps/v1" "Deployment" .Release.Namespace (include "olm-operator.fullname" .) }}
{{- .Values.globalCatalogNamespace | default (dig "metadata" "annotations" "steward.dev/global-namespace" "" $own) | default $namespace }}
{{- end }}

{{- define "olm-operator.packageService" -}}
{{- printf "%s-packages" (include "olm-operator.fullname" . | trunc 49 | trimSuffix "-") }}
{{- end }}

{{/*
The text of the signature policy, or nothing. An empty object is passed on, so that the process refuses it: to drop it
would turn the checks off unnoticed.
*/}}
{{- define "olm-operator.signaturePolicy" -}}
{{- $policy := (.Values.pull | default dict).signaturePolicy }}
{{- if include "olm-operator.readsCatalogs" . }}
{{- if kindIs "string" $policy }}{{ $policy }}{{ else if kindIs "map" $policy }}{{ toJson $policy }}{{ end }}
{{- end }}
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
{{- with $pull.secretNamespaces }}
- {{ printf "--pull-secret-namespaces=%s" (join "," .) | quote }}
{{- end }}
{{- with $pull.catalogMemory }}
- --catalog-memory={{ int64 . }}
{{- end }}
{{- if include "olm-operator.signaturePolicy" . }}
- --signature-policy=/etc/steward-signatures/policy.json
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
