{{- /* Templates, since Helm never upgrades what is in a chart's crds folder. */}}
{{- if .Values.crds.install }}
{{- range .Values.crds.manifests }}
---
{{- $kept := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{ mergeOverwrite (deepCopy .) $kept | toPrettyJson }}
{{- end }}
{{- end }}
