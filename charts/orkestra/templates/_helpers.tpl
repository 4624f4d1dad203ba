{{/* Users' values are written with toJson, so that none can be read as YAML or as a template. */}}

{{- define "orkestra.name" -}}
{{ .Values.nameOverride | default .Chart.Name | kebabcase | trunc 63 | trimSuffix "-" }}
{{- end }}

{{- define "orkestra.fullname" -}}
{{- $name := include "orkestra.name" . }}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) }}
{{- .Values.fullnameOverride | default $joined | replace "." "-" | trunc 63 | trimSuffix "-" }}
{{- end }}

{{/* For roles, which must differ from those of an equal release in another namespace. */}}
{{- define "orkestra.roleName" -}}
orkestra:{{ .Release.Namespace }}:{{ include "orkestra.fullname" . }}
{{- end }}

{{- define "orkestra.webhookService" -}}
{{ include "orkestra.fullname" . | trunc 55 | trimSuffix "-" }}-webhook
{{- end }}

{{/* The runtime derives the same name from --webhook-service. */}}
{{- define "orkestra.webhookConfiguration" -}}
orkestra.{{ .Release.Namespace }}.{{ include "orkestra.webhookService" . }}
{{- end }}

{{- define "orkestra.account" -}}
{{- if .Values.serviceAccount.create }}
{{- .Values.serviceAccount.name | default (include "orkestra.fullname" .) }}
{{- else }}
{{- required "serviceAccount.name is required when serviceAccount.create is false" .Values.serviceAccount.name }}
{{- end }}
{{- end }}

{{/* The name of the account, and of its token's Secret, that the ServiceMonitor scrapes with. It is empty if none is needed. */}}
{{- define "orkestra.scraper" -}}
{{- $monitor := .Values.serviceMonitor }}
{{- $own := pick ($monitor.endpoint | default dict) "authorization" "basicAuth" "bearerTokenFile" "bearerTokenSecret" "oauth2" }}
{{- if and $monitor.enabled (not .Values.http.publicMetrics) (not $own) }}
{{- include "orkestra.fullname" . }}-scraper
{{- end }}
{{- end }}

{{- define "orkestra.image" -}}
{{- $repository := required "image.repository is required: build the Dockerfile, push the image, and name it here" .Values.image.repository }}
{{- if .Values.image.digest }}
{{- $repository }}@{{ .Values.image.digest }}
{{- else }}
{{- $repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
{{- end }}

{{/* The labels of all the release's Pods, as JSON. */}}
{{- define "orkestra.selector" -}}
{{ dict "app.kubernetes.io/name" (include "orkestra.name" .) "app.kubernetes.io/instance" (include "orkestra.fullname" .) | toJson }}
{{- end }}

{{/* Takes `root`, and may take `name`, `namespace` (empty for none) and `labels`. */}}
{{- define "orkestra.metadata" -}}
{{- $labels := include "orkestra.selector" .root | fromJson }}
{{- $_ := set $labels "app.kubernetes.io/managed-by" .root.Release.Service }}
{{- $namespace := ternary .namespace .root.Release.Namespace (hasKey . "namespace") -}}
metadata:
  name: {{ .name | default (include "orkestra.fullname" .root) | toJson }}
  {{- with $namespace }}
  namespace: {{ toJson . }}
  {{- end }}
  labels: {{ merge $labels (.labels | default dict) | toJson }}
{{- end }}

{{/* As JSON: each shard with its `name`, `fullname`, `selector`, `replicas` and Pod `labels`. */}}
{{- define "orkestra.shards" -}}
{{- $shards := list }}
{{- $seen := dict }}
{{- range .Values.shards | default (list (dict "name" "all")) }}
{{- range $key, $value := pick . "name" "selector" }}
{{- $taken := printf "%s %q" $key $value }}
{{- if hasKey $seen $taken }}{{ fail (printf "shards: two have the %s" $taken) }}{{ end }}
{{- $_ := set $seen $taken true }}
{{- end }}
{{- $fullname := include "orkestra.fullname" $ }}
{{- if $.Values.shards }}{{ $fullname = printf "%s-%s" $fullname .name }}{{ end }}
{{- $labels := set (include "orkestra.selector" $ | fromJson) "orkestra.orkspace.io/shard" .name }}
{{- $replicas := ternary .replicas $.Values.replicas (and (hasKey . "replicas") (gt (int $.Values.replicas) 0)) }}
{{- $shards = append $shards (dict "name" .name "fullname" $fullname "selector" .selector "replicas" $replicas "labels" $labels) }}
{{- end }}
{{- toJson $shards }}
{{- end }}

{{/* The ConfigMap's key for a path. A key has no slash, so the volume's items put the file back. */}}
{{- define "orkestra.key" -}}
{{- if regexMatch "^[a-zA-Z0-9][-._a-zA-Z0-9]{0,199}$" . }}
{{- . }}
{{- else }}
{{- regexReplaceAll "[^-_a-zA-Z0-9]" . "_" | trunc 200 }}.{{ sha256sum . | trunc 8 }}
{{- end }}
{{- end }}

{{/* What the port speaks. The probes, the Service and the ServiceMonitor all follow it. */}}
{{- define "orkestra.scheme" -}}
{{- if and .Values.http.plain .Values.http.tlsSecret }}
{{- fail "http: plain turns TLS off, so tlsSecret has no effect; remove one" }}
{{- end }}
{{- if .Values.http.plain }}http{{ else }}https{{ end }}
{{- end }}
