{{- /* Takes `root`, `suffix`, `namespace` (empty for a ClusterRole), `rules`, `subjects` and `labels`. */}}
{{- define "guardian.role" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- /* The name differs from that of an equal release in another namespace. */}}
{{- $name := printf "cronjob-guardian:%s:%s%s" .root.Release.Namespace (include "guardian.fullname" .root) .suffix }}
{{- $metadata := include "guardian.metadata" (dict "root" .root "name" $name "namespace" .namespace "labels" .labels) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ $metadata }}
rules:
  {{- range .rules }}
  - {{ toJson . }}
  {{- end }}
{{- with .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ toJson $name }}}
subjects: {{ toJson . }}
{{- end }}
{{- end }}

{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "guardian.metadata" (dict "root" . "name" (include "guardian.account" .) "annotations" .Values.serviceAccount.annotations) }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $rules := .Files.Get "rules.yaml" | fromYaml }}
{{- $watching := concat $rules.watched (ternary $rules.actions list .Values.rbac.actions) }}
{{- $grants := list (list "" $rules.cluster) (list .Release.Namespace $rules.release) }}
{{- range .Values.namespaces | default (list "") }}{{ $grants = append $grants (list . $watching) }}{{ end }}
{{- range include "guardian.secretNamespaces" . | fromJsonArray }}{{ $grants = append $grants (list . $rules.secrets) }}{{ end }}
{{- if .Values.namespaces }}{{ $grants = append $grants (list "default" $rules.channelEvents) }}{{ end }}
{{- $places := dict }}
{{- range $grants }}
{{- $_ := set $places (first .) (concat (get $places (first .) | default list) (last .) | uniq) }}
{{- end }}
{{- $account := list (dict "kind" "ServiceAccount" "name" (include "guardian.account" .) "namespace" .Release.Namespace) }}
{{- range $namespace, $rules := $places }}
{{- include "guardian.role" (dict "root" $ "suffix" "" "namespace" $namespace "rules" $rules "subjects" $account) }}
{{- end }}
{{- $subjects := pick .Values.rbac "viewers" "operators" "scrapers" }}
{{- with include "guardian.scraper" . }}
{{- $scraper := dict "kind" "ServiceAccount" "name" . "namespace" $.Release.Namespace }}
{{- $_ := set $subjects "scrapers" (append ($subjects.scrapers | default list) $scraper) }}
{{- end }}
{{- range $role := list "viewer" "operator" "scraper" }}
{{- include "guardian.role" (dict "root" $ "suffix" (print ":" $role) "namespace" "" "rules" (get $rules $role) "subjects" (get $subjects (print $role "s"))) }}
{{- end }}
{{- $aggregate := dict "rbac.authorization.k8s.io/aggregate-to-view" "true" }}
{{- include "guardian.role" (dict "root" . "suffix" ":aggregate-to-view" "namespace" "" "rules" $rules.view "labels" $aggregate) }}
{{- end }}
