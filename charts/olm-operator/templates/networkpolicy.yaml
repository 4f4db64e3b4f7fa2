{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "olm-operator.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "olm-operator.selectorLabels" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports:
        - {protocol: TCP, port: metrics}
      {{- with .Values.networkPolicy.metricsFrom }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- if contains "packages" (include "olm-operator.roles" .) }}
    # A policy cannot name the API server. The port asks each caller who it is.
    - ports:
        - {protocol: TCP, port: packages}
    {{- end }}
  egress:
    {{- with and (include "olm-operator.readsCatalogs" .) .Values.networkPolicy.catalogPorts }}
    - ports:
        {{- range . }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    {{- end }}
    - ports:
        {{- range .Values.networkPolicy.apiServerPorts }}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    # For clusters that give pods the API server's address as a name.
    - ports:
        {{- range list 53 5353 }}
        - {protocol: UDP, port: {{ . }}}
        - {protocol: TCP, port: {{ . }}}
        {{- end }}
    {{- with .Values.networkPolicy.extraEgress }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
