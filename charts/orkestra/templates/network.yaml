apiVersion: v1
kind: Service
{{ include "orkestra.metadata" (dict "root" .) }}
spec:
  # Each Pod answers for itself, and one that is not ready is the one to look at.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{ include "orkestra.selector" . }}
  ports:
    # Without appProtocol, a mesh would take the port's name for its protocol.
    - {name: http, port: {{ int .Values.http.port }}, targetPort: http, appProtocol: {{ include "orkestra.scheme" . }}}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "orkestra.metadata" (dict "root" .) }}
spec:
  podSelector:
    matchLabels: {{ include "orkestra.selector" . }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  {{- if or .Values.networkPolicy.from .Values.webhooks.enabled }}
  ingress:
    {{- with .Values.networkPolicy.from }}
    - from: {{ toJson . }}
      ports: [{port: http, protocol: TCP}]
    {{- end }}
    {{- if .Values.webhooks.enabled }}
    - ports: [{port: webhook, protocol: TCP}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
