{{- $name := include "orkestra.fullname" . }}
{{- if .Values.serviceMonitor.enabled }}
{{- $endpoint := dict "port" "http" "path" "/metrics" "scheme" (include "orkestra.scheme" .) }}
{{- $given := deepCopy (.Values.serviceMonitor.endpoint | default dict) }}
{{- with include "orkestra.scraper" . }}
{{- $_ := set $endpoint "authorization" (dict "credentials" (dict "name" . "key" "token")) }}
{{- /* OpenShift refuses a monitor that names Prometheus's own token, which has far more rights too. */}}
---
apiVersion: v1
kind: ServiceAccount
{{ include "orkestra.metadata" (dict "root" $ "name" .) }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
{{ include "orkestra.metadata" (dict "root" $ "name" .) }}
  annotations: {kubernetes.io/service-account.name: {{ toJson . }}}
{{- end }}
{{- with .Values.http.tlsSecret }}
{{- $ca := dict "secret" (dict "name" . "key" "ca.crt") }}
{{- $_ := set $endpoint "tlsConfig" (dict "ca" $ca "serverName" (printf "%s.%s.svc" $name $.Release.Namespace)) }}
{{- else }}
{{- if not .Values.http.plain }}{{ $_ := set $endpoint "tlsConfig" (dict "insecureSkipVerify" true) }}{{ end }}
{{- end }}
{{- range $key, $value := $given }}{{ $_ := set $endpoint $key $value }}{{ end }}
{{- $shard := dict "sourceLabels" (list "__meta_kubernetes_pod_label_orkestra_orkspace_io_shard") "targetLabel" "shard" }}
{{- $_ := set $endpoint "relabelings" (prepend ($given.relabelings | default list) $shard) }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "orkestra.metadata" (dict "root" . "labels" .Values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels: {{ include "orkestra.selector" . }}
  endpoints:
    - {{ toJson $endpoint }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
{{- /* A group for each shard, so that one which has no Pod at all is missed. */}}
{{- $groups := list }}
{{- range include "orkestra.shards" . | fromJsonArray }}
{{- $labels := dict "job" $name "namespace" $.Release.Namespace "shard" .name }}
{{- $matchers := printf "job=%q, namespace=%q, shard=%q" $name $.Release.Namespace .name }}
{{- $group := first ($.Files.Get "monitoring/alerts.yaml" | fromYaml).groups }}
{{- range $group.rules }}
{{- $_ := set . "expr" (replace "job=\"orkestra\"" $matchers .expr) }}
{{- $_ := mergeOverwrite .labels $labels }}
{{- end }}
{{- if gt (int .replicas) 0 }}{{ $groups = append $groups (set $group "name" .fullname) }}{{ end }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "orkestra.metadata" (dict "root" . "labels" .Values.prometheusRule.labels) }}
spec:
  groups: {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "orkestra.metadata" (dict "root" . "name" (printf "%s-dashboard" $name) "labels" .Values.dashboard.labels) }}
data:
  orkestra.json: {{ .Files.Get "monitoring/dashboard.json" | toJson }}
{{- end }}
