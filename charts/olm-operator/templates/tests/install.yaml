{{- /* Installs and removes a bundle that runs nothing, which only a working operator brings to Succeeded. */}}
{{- $name := printf "%s-test" (include "olm-operator.fullname" .) }}
{{- if not .Values.watchedNamespaces }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $name }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
---
{{- end }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: test
    steward.dev/test-csv: |
      apiVersion: operators.coreos.com/v1alpha1
      kind: ClusterServiceVersion
      metadata:
        name: helm-test.v1.0.0
      spec:
        displayName: Helm test
        version: 1.0.0
        installModes:
          - {type: OwnNamespace, supported: true}
        install:
          strategy: deployment
          spec:
            deployments: []
spec:
  restartPolicy: Never
  {{- include "olm-operator.pod" . | nindent 2 }}
  {{- if .Values.watchedNamespaces }}
  {{- /* The operator would not see a scratch namespace, and the watched ones are not ours to write in. */}}
  containers:
    - name: status
      {{- include "olm-operator.container" . | nindent 6 }}
      args: [status, --namespace, {{ first .Values.watchedNamespaces | quote }}]
  {{- else }}
  initContainers:
    - name: install
      {{- include "olm-operator.container" . | nindent 6 }}
      args: [install, /bundle, --namespace, {{ $name }}, --timeout, 1m]
      volumeMounts:
        - {name: bundle, mountPath: /bundle/helm-test.clusterserviceversion.yaml, subPath: csv, readOnly: true}
  containers:
    - name: uninstall
      {{- include "olm-operator.container" . | nindent 6 }}
      args: [uninstall, helm-test.v1.0.0, --namespace, {{ $name }}, --timeout, 1m]
  volumes:
    - name: bundle
      downwardAPI:
        items:
          - path: csv
            fieldRef: {fieldPath: "metadata.annotations['steward.dev/test-csv']"}
  {{- end }}
