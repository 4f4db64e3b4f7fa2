{{- /* Unlike a catalog, a policy that somebody else made is not passed over: Helm then fails, and no rule is dropped unseen. */}}
{{- range .Values.upgradePolicies }}
---
apiVersion: steward.dev/v1alpha1
kind: UpgradePolicy
metadata:
  name: {{ quote .name }}
  labels:
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
  {{- if not ($.Capabilities.APIVersions.Has "steward.dev/v1alpha1/UpgradePolicy") }}
  annotations:
    {{- include "olm-operator.afterItsCrd" $ | nindent 4 }}
  {{- end }}
spec:
  {{- toYaml .spec | nindent 2 }}
{{- end }}
