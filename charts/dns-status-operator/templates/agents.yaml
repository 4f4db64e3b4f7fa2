{{- if (.Values.agents).enabled }}
{{- if ne .Values.profile "kubernetes" }}
{{- fail "agents.enabled needs the kubernetes profile: the openshift profile sends no queries" }}
{{- end }}
{{- if semverCompare "<1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- fail "agents.enabled needs Kubernetes 1.30, where a token names its node and a policy can hold each agent to it" }}
{{- end }}
{{- $name := include "dns-status-operator.agentName" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dns-status-operator.labels" . | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ quote $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "dns-status-operator.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "dns-status-operator.agentSelectorLabels" . | nindent 6 }}
  # No surge, since two agents on a node would share one report.
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels:
        {{- include "dns-status-operator.agentSelectorLabels" . | nindent 8 }}
        {{- range $key, $value := omit .Values.podLabels "app.kubernetes.io/name" "app.kubernetes.io/instance" }}
        {{ quote $key }}: {{ include "dns-status-operator.text" $value }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- range $key, $value := . }}
        {{ quote $key }}: {{ include "dns-status-operator.text" $value }}
        {{- end }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote $name }}
      enableServiceLinks: false
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := merge (pick .Values.agents "nodeSelector" "tolerations" "affinity" "priorityClassName") (pick .Values "imagePullSecrets") }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: agent
          {{- include "dns-status-operator.image" . | nindent 10 }}
          resources:
            {{- toYaml .Values.agents.resources | nindent 12 }}
          args:
            - agent
            - --metrics-bind-addr=:{{ .Values.metrics.port }}
            - --log-format={{ .Values.log.format }}
            {{- if .Values.log.debug }}
            - --debug
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_UID
              valueFrom: {fieldRef: {fieldPath: metadata.uid}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: metrics
              containerPort: {{ .Values.metrics.port }}
          # An agent's report counts only while its pod is Ready, so this stands in for a heartbeat.
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 30
            timeoutSeconds: 5
---
{{- /* RBAC cannot tell the agents apart, but the token of each names the node that its pod is bound to. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "dns-status-operator.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [steward.dev]
        apiVersions: ["*"]
        operations: [CREATE, UPDATE, DELETE]
        resources: [dnsnodereports]
  matchConditions:
    - name: from-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][0].orValue('')
    - name: report
      expression: "request.operation == 'DELETE' ? oldObject.metadata.name : object.metadata.name"
  validations:
    - expression: variables.report == variables.node
      message: an agent may write only the report of its own node
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ quote $name }}
  labels:
    {{- include "dns-status-operator.labels" . | nindent 4 }}
spec:
  policyName: {{ quote $name }}
  validationActions: [Deny]
{{- end }}
