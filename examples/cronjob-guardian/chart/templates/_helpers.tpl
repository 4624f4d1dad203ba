{{/* Users' values are written with toJson, so that none can be read as YAML or as a template. */}}

{{- define "guardian.fullname" -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name .Chart.Name) (contains "guardian" .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | replace "." "-" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "guardian.account" -}}
{{- if .Values.serviceAccount.create }}
{{- .Values.serviceAccount.name | default (include "guardian.fullname" .) }}
{{- else }}
{{- required "serviceAccount.name is required when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{- define "guardian.image" -}}
{{- $image := .Values.image }}
{{- required "image.repository is required: build the Dockerfile, push the image, and name it here" $image.repository }}
{{- if $image.digest }}@{{ $image.digest }}{{ else }}:{{ $image.tag | default .Chart.AppVersion }}{{ end }}
{{- end }}

{{/* The labels of the Pods, as JSON. */}}
{{- define "guardian.selector" -}}
{{ dict "app.kubernetes.io/name" .Chart.Name "app.kubernetes.io/instance" (include "guardian.fullname" .) | toJson }}
{{- end }}

{{/* Takes `root`, and may take `name`, `namespace` (empty for none), `labels` and `annotations`. */}}
{{- define "guardian.metadata" -}}
{{- $labels := set (include "guardian.selector" .root | fromJson) "app.kubernetes.io/managed-by" .root.Release.Service -}}
metadata:
  name: {{ .name | default (include "guardian.fullname" .root) | toJson }}
  {{- with ternary .namespace .root.Release.Namespace (hasKey . "namespace") }}
  namespace: {{ toJson . }}
  {{- end }}
  labels: {{ merge $labels (.labels | default dict) | toJson }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}

{{/* The name of the account, and of its token's Secret, that the ServiceMonitor scrapes with. It is empty if none is needed. */}}
{{- define "guardian.scraper" -}}
{{- $monitor := .Values.serviceMonitor }}
{{- $own := pick ($monitor.endpoint | default dict) "authorization" "basicAuth" "bearerTokenFile" "bearerTokenSecret" "oauth2" }}
{{- if and $monitor.enabled (not .Values.http.publicMetrics) (not $own) }}
{{- include "guardian.fullname" . }}-scraper
{{- end }}
{{- end }}

{{/* sqlite, postgres or mysql. */}}
{{- define "guardian.database" -}}
{{ dig "storage" "type" "sqlite" (.Values.config | default dict) }}
{{- end }}

{{/* As JSON. */}}
{{- define "guardian.secretNamespaces" -}}
{{ .Values.secretNamespaces | default (list .Release.Namespace) | toJson }}
{{- end }}

{{/* The file of settings. JSON is YAML. */}}
{{- define "guardian.config" -}}
{{- $own := dict "namespaces" (.Values.namespaces | default list) "secret-namespaces" (include "guardian.secretNamespaces" . | fromJsonArray) }}
{{- merge $own (.Values.config | default dict) | toPrettyJson }}
{{- end }}

{{/* What the port speaks. The probes, the Service and the ServiceMonitor all follow it. */}}
{{- define "guardian.scheme" -}}
{{- if and .Values.http.plain .Values.http.tlsSecret }}
{{- fail "http: plain turns TLS off, so tlsSecret has no effect; remove one" }}
{{- end }}
{{- if .Values.http.plain }}http{{ else }}https{{ end }}
{{- end }}
