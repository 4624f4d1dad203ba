apiVersion: v1
kind: ConfigMap
{{ include "guardian.metadata" (dict "root" .) }}
data:
  config.yaml: |
    {{- include "guardian.config" . | nindent 4 }}
