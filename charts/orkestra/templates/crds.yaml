{{- /* Templates, since Helm never upgrades what is in a chart's crds folder. */}}
{{- if .Values.crds.install }}
{{- range .Values.crds.manifests }}
---
{{- $kept := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
{{- $crd := mergeOverwrite (deepCopy .) $kept }}
{{- if has .metadata.name $.Values.webhooks.convertedCrds }}
{{- $service := dict "namespace" $.Release.Namespace "name" (include "orkestra.webhookService" $) }}
{{- $_ := mergeOverwrite $crd.spec.conversion.webhook.clientConfig.service $service }}
{{- $_ := set $crd.metadata.annotations "orkestra.orkspace.io/converted-by" (include "orkestra.webhookConfiguration" $) }}
{{- end }}
{{ toPrettyJson $crd }}
{{- end }}
{{- end }}
