{{- /* Takes `root`, `name`, `namespace` (empty for a ClusterRole), `rules` and `subjects`. */}}
{{- define "orkestra.role" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "orkestra.metadata" . }}
rules:
  {{- range .rules }}
  - {{ toJson . | replace "(release)" $.root.Release.Namespace }}
  {{- end }}
{{- if .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "orkestra.metadata" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ toJson .name }}}
subjects: {{ toJson .subjects }}
{{- end }}
{{- end }}

{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
{{ include "orkestra.metadata" (dict "root" . "name" (include "orkestra.account" .)) }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- $name := include "orkestra.roleName" . }}
{{- $account := list (dict "kind" "ServiceAccount" "name" (include "orkestra.account" .) "namespace" .Release.Namespace) }}
{{- $places := dict "" .Values.rbac.clusterRules }}
{{- range $written, $rules := .Values.rbac.namespaceRules }}
{{- $namespace := replace "(release)" $.Release.Namespace $written }}
{{- $_ := set $places $namespace (concat (get $places $namespace | default list) $rules) }}
{{- end }}
{{- range $namespace, $rules := $places }}
{{- if $rules }}
{{- include "orkestra.role" (dict "root" $ "name" $name "namespace" $namespace "rules" $rules "subjects" $account) }}
{{- end }}
{{- end }}

{{- with .Values.webhooks }}
{{- if .enabled }}
{{- /* No `create` of the configurations, or a Pod that is stopping could put them back after an uninstall. */}}
{{- $verbs := list "list" "patch" "watch" }}
{{- $rules := list }}
{{- range list "mutatingwebhookconfigurations" "validatingwebhookconfigurations" }}
{{- $rules = append $rules (dict "apiGroups" (list "admissionregistration.k8s.io") "resources" (list .) "resourceNames" (list (include "orkestra.webhookConfiguration" $)) "verbs" $verbs) }}
{{- end }}
{{- with .convertedCrds }}
{{- $rules = append $rules (dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions") "resourceNames" . "verbs" $verbs) }}
{{- end }}
{{- include "orkestra.role" (dict "root" $ "name" (print $name ":webhooks") "namespace" "" "rules" $rules "subjects" $account) }}
{{- $secret := .tlsSecret | default (print (include "orkestra.webhookService" $) "-tls") }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "secrets") "resourceNames" (list $secret) "verbs" (ternary (prepend $verbs "create") (list "list" "watch") (empty .tlsSecret)) }}
{{- include "orkestra.role" (dict "root" $ "name" (print $name ":webhooks") "namespace" $.Release.Namespace "rules" (list $rule) "subjects" $account) }}
{{- end }}
{{- end }}

{{- if .Values.rbac.httpAccess }}
{{- /* Without `namespaces`, the reviews are among the cluster's rules. */}}
{{- if .Values.namespaces }}
{{- $tokens := dict "apiGroups" (list "authentication.k8s.io") "resources" (list "tokenreviews") "verbs" (list "create") }}
{{- $access := dict "apiGroups" (list "authorization.k8s.io") "resources" (list "subjectaccessreviews") "verbs" (list "create") }}
{{- include "orkestra.role" (dict "root" . "name" (print $name ":reviews") "namespace" "" "rules" (list $tokens $access) "subjects" $account) }}
{{- end }}
{{- $read := dict "nonResourceURLs" (list "/" "/katalog" "/katalog/*" "/metrics") "verbs" (list "get") }}
{{- include "orkestra.role" (dict "root" . "name" (print $name ":reader") "namespace" "" "rules" (list $read) "subjects" .Values.rbac.readers) }}
{{- with include "orkestra.scraper" . }}
{{- $scrape := dict "nonResourceURLs" (list "/metrics") "verbs" (list "get") }}
{{- $scraper := dict "kind" "ServiceAccount" "name" . "namespace" $.Release.Namespace }}
{{- include "orkestra.role" (dict "root" $ "name" (print $name ":scraper") "namespace" "" "rules" (list $scrape) "subjects" (list $scraper)) }}
{{- end }}
{{- else if .Values.rbac.readers }}
{{- fail "rbac.readers needs rbac.httpAccess" }}
{{- end }}
{{- end }}
