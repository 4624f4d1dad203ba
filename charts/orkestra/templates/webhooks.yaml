{{- /* The runtime fills in the Secret and both configurations. They are here so that an uninstall removes them. */}}
{{- if .Values.webhooks.enabled }}
{{- $service := include "orkestra.webhookService" . }}
apiVersion: v1
kind: Service
{{ include "orkestra.metadata" (dict "root" . "name" $service) }}
spec:
  selector: {{ include "orkestra.selector" . }}
  ports:
    - {name: webhook, port: 9443, targetPort: webhook, appProtocol: https}
{{- if not .Values.webhooks.tlsSecret }}
---
apiVersion: v1
kind: Secret
{{ include "orkestra.metadata" (dict "root" . "name" (print $service "-tls")) }}
{{- end }}
{{- range list "MutatingWebhookConfiguration" "ValidatingWebhookConfiguration" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}
{{ include "orkestra.metadata" (dict "root" $ "name" (include "orkestra.webhookConfiguration" $) "namespace" "") }}
{{- end }}
{{- else if .Values.webhooks.convertedCrds }}
{{- fail "webhooks: the Katalog converts CRs, so it cannot run without its webhooks" }}
{{- end }}
