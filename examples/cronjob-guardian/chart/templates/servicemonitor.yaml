{{- if .Values.serviceMonitor.enabled }}
{{- /* A series's `namespace` is its CronJob's, which Prometheus would otherwise replace by the Pod's. */}}
{{- $endpoint := dict "port" "http" "path" "/metrics" "scheme" (include "guardian.scheme" .) "honorLabels" true }}
{{- $given := .Values.serviceMonitor.endpoint | default dict }}
{{- with include "guardian.scraper" . }}
{{- $_ := set $endpoint "authorization" (dict "credentials" (dict "name" . "key" "token")) }}
{{- /* OpenShift refuses a monitor that names Prometheus's own token, which has far more rights too. */}}
---
apiVersion: v1
kind: ServiceAccount
{{ include "guardian.metadata" (dict "root" $ "name" .) }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
{{ include "guardian.metadata" (dict "root" $ "name" . "annotations" (dict "kubernetes.io/service-account.name" .)) }}
{{- end }}
{{- with .Values.http.tlsSecret }}
{{- $server := printf "%s.%s.svc" (include "guardian.fullname" $) $.Release.Namespace }}
{{- $_ := set $endpoint "tlsConfig" (dict "ca" (dict "secret" (dict "name" . "key" "ca.crt")) "serverName" $server) }}
{{- else }}
{{- if not .Values.http.plain }}{{ $_ := set $endpoint "tlsConfig" (dict "insecureSkipVerify" true) }}{{ end }}
{{- end }}
{{- range $key, $value := $given }}{{ $_ := set $endpoint $key $value }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "guardian.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{ include "guardian.selector" . }}
  endpoints:
    - {{ toJson $endpoint }}
{{- end }}
