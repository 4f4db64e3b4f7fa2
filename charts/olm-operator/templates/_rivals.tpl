{{/*
Two controllers on the same CSVs undo each other's work. `helm template` cannot see the cluster, so the operator
also checks for upstream's Deployment while it runs.
*/}}
{{- define "olm-operator.refuseRivals" -}}
{{- if .Values.replicaCount }}
{{- range (lookup "apps/v1" "Deployment" "" "").items }}
{{- $labels := .metadata.labels | default dict }}
{{- $upstream := eq (get $labels "app") "olm-operator" }}
{{- $steward := and (eq (get $labels "app.kubernetes.io/name") "olm-operator") (eq (get $labels "app.kubernetes.io/part-of") "steward") }}
{{- $thisRelease := and (eq .metadata.namespace $.Release.Namespace) (eq (get $labels "app.kubernetes.io/instance") $.Release.Name) }}
{{- if and .spec.replicas (or $upstream $steward) (not $thisRelease) }}
{{- fail (printf "Deployment %[1]s/%[2]s already runs an olm-operator, and two would fight over every CSV. Either change its image (docs/how-to/migrate.md), or stop it first: kubectl -n %[1]s scale deployment %[2]s --replicas=0" .metadata.namespace .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
