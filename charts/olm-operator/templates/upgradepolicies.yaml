{{- /* Unlike a catalog, a policy that somebody else made is not passed over: Helm then fails, and no rule is dropped unseen. */}}
{{- $served := .Capabilities.APIVersions.Has "steward.dev/v1alpha1/UpgradePolicy" }}
{{- if and .Values.upgradePolicies (not $served) (not (include "olm-operator.readsCatalogs" .)) }}
{{- fail "upgradePolicies need the catalog role, and this release runs only the csv role. See the values roles and watchedNamespaces" }}
{{- end }}
{{- range .Values.upgradePolicies }}
{{- if $served }}
{{- $found := lookup "steward.dev/v1alpha1" "UpgradePolicy" "" .name }}
{{- include "olm-operator.refuseChangeAtAdoption" (dict "found" $found "spec" .spec "release" $.Release "helm" $.Capabilities.HelmVersion.Version) }}
{{- end }}
---
apiVersion: steward.dev/v1alpha1
kind: UpgradePolicy
metadata:
  name: {{ quote .name }}
  labels:
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  {{- if not $served }}
  annotations:
    {{- include "olm-operator.afterItsCrd" $ | nindent 4 }}
    {{- if include "olm-operator.seesCluster" $ }}
    {{- include "olm-operator.hookRecord" (dict "spec" .spec "release" $.Release) | nindent 4 }}
    {{- end }}
  {{- end }}
spec:
  {{- toYaml .spec | nindent 2 }}
{{- end }}
