{{- /* What the schema cannot say well. A Pod that refuses its settings would be found only after the old one has gone. */}}
{{- $config := .Values.config | default dict }}
{{- $type := include "guardian.database" . }}
{{- if eq $type "sqlite" }}
{{- if gt (int .Values.replicas) 1 }}
{{- fail "replicas: SQLite allows only 1; for more, set config.storage.type to postgres or mysql" }}
{{- end }}
{{- if or .Values.database.passwordSecret.name .Values.database.caSecret }}
{{- fail "database: SQLite has no use for these Secrets; set config.storage.type to postgres or mysql" }}
{{- end }}
{{- end }}
{{- range $server := list "postgres" "mysql" }}
{{- $given := dig "storage" $server dict $config }}
{{- if eq $server $type }}
{{- range list "host" "database" "username" }}
{{- if not (get $given .) }}{{ fail (printf "config.storage.%s.%s is required" $server .) }}{{ end }}
{{- end }}
{{- else if $given }}
{{- fail (printf "config.storage.%s has no effect while config.storage.type is %s" $server $type) }}
{{- end }}
{{- end }}
{{- if gt (int (dig "history-retention" "default-days" 30 $config)) (int (dig "history-retention" "max-days" 90 $config)) }}
{{- fail "config.history-retention: default-days (30 unless set) is more than max-days (90 unless set)" }}
{{- end }}
{{- range dig "ignored-namespaces" (list "kube-system" "kube-public" "kube-node-lease") $config }}
{{- if has . ($.Values.namespaces | default list) }}
{{- fail (printf "namespaces: %s is also among config.ignored-namespaces; take it out of one" .) }}
{{- end }}
{{- end }}
{{- if and (not .Values.rbac.create) (or .Values.rbac.viewers .Values.rbac.operators .Values.rbac.scrapers) }}
{{- fail "rbac.viewers, rbac.operators and rbac.scrapers need rbac.create" }}
{{- end }}
