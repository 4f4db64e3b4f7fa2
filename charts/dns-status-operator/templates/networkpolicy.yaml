{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "dns-status-operator.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/instance: {{ .Release.Name | quote }}
    matchExpressions:
      - {key: app.kubernetes.io/name, operator: In, values: [dns-status-operator, dns-status-agent]}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {protocol: TCP, port: metrics}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
  egress:
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    {{- $ports := list 53 5353 (int .Values.dns.port) }}
    {{- range .Values.probeServers }}
    {{- if regexMatch `^(\[.*\]|[^:]*):[0-9]+$` . }}{{ $ports = append $ports (regexFind "[0-9]+$" . | atoi) }}{{ end }}
    {{- end }}
    # A policy sees the pod's port and not the Service's; OpenShift's is 5353.
    - ports:
        {{- range $ports | compact | uniq }}
        - {protocol: UDP, port: {{ . }}}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    # CoreDNS's metrics.
    - ports:
        - {protocol: TCP, port: 9153}
    {{- with .Values.networkPolicy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
