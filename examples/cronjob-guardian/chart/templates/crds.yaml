{{- /* Templates, since Helm never upgrades what is in a chart's crds folder. The files are what `cronjob-guardian crds` prints. */}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/*.yaml" }}
---
{{- $kept := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{ mergeOverwrite ($.Files.Get $path | fromYaml) $kept | toPrettyJson }}
{{- end }}
{{- end }}
