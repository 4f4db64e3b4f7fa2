{{- if include "olm-operator.readsCatalogs" . }}
{{- $catalogs := .Values.catalogs | default list }}
{{- with .Values.operatorHub }}
{{- if .enabled }}
{{- $hub := dict "name" "operatorhubio-catalog" "displayName" "Community Operators" "publisher" "OperatorHub.io" }}
{{- $catalogs = append $catalogs (merge $hub (pick . "image" "pollInterval")) }}
{{- end }}
{{- end }}
{{- $namespace := include "olm-operator.globalCatalogNamespace" . }}
{{- $served := .Capabilities.APIVersions.Has "operators.coreos.com/v1alpha1/CatalogSource" }}
{{- range $catalog := $catalogs }}
{{- $found := list }}
{{- if $served }}
{{- $found = lookup "operators.coreos.com/v1alpha1" "CatalogSource" $namespace .name | list | compact }}
{{- end }}
{{- if not (include "olm-operator.madeByOthers" (dict "found" $found "release" $.Release)) }}
{{- $spec := merge (omit $catalog "name" "pollInterval" | deepCopy) (dict "sourceType" "grpc") }}
{{- with .pollInterval }}
{{- $_ := set $spec "updateStrategy" (dict "registryPoll" (dict "interval" .)) }}
{{- end }}
{{- range $found }}
{{- include "olm-operator.refuseChangeAtAdoption" (dict "found" . "spec" $spec "release" $.Release "helm" $.Capabilities.HelmVersion.Version) }}
{{- end }}
---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: {{ quote .name }}
  namespace: {{ quote $namespace }}
  labels:
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  {{- if not $served }}
  annotations:
    {{- include "olm-operator.afterItsCrd" $ | nindent 4 }}
    {{- if include "olm-operator.seesCluster" $ }}
    {{- include "olm-operator.hookRecord" (dict "spec" $spec "release" $.Release) | nindent 4 }}
    {{- end }}
  {{- end }}
spec:
  {{- toYaml $spec | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
