apiVersion: v1
kind: Service
{{ include "guardian.metadata" (dict "root" .) }}
spec:
  selector: {{ include "guardian.selector" . }}
  ports:
    # Without appProtocol, a mesh would take the port's name for its protocol.
    - {name: http, port: {{ int .Values.http.port }}, targetPort: http, appProtocol: {{ include "guardian.scheme" . }}}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "guardian.metadata" (dict "root" $) }}
spec:
  podSelector:
    matchLabels: {{ include "guardian.selector" $ }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  {{- with .from }}
  ingress:
    - from: {{ toJson . }}
      ports: [{port: http, protocol: TCP}]
  {{- end }}
  {{- with .egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- end }}
