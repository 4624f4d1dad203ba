{{- if not .Values.katalogs }}
{{- fail "there is no Katalog to run: pass the output of `orkestra generate values FILE` with --values" }}
{{- end }}
{{- range .Values.katalogs }}
{{- if not (hasKey $.Values.files .) }}{{ fail (printf "katalogs: %q is not among `files`" .) }}{{ end }}
{{- end }}
{{- if hasKey .Values.files ".inputs.json" }}{{ fail "files: the name .inputs.json is taken by `inputs`" }}{{ end }}
{{- $inputs := toJson (.Values.inputs | default dict) }}
{{- $size := len $inputs }}
{{- range .Values.files }}{{ $size = add $size (len .) }}{{ end }}
{{- if gt $size 1048576 }}
{{- fail (printf "`files` and `inputs` are %d bytes, and a ConfigMap holds 1 MiB: split the Katalog over several releases" $size) }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
{{ include "orkestra.metadata" (dict "root" .) }}
data:
  {{- range $path, $text := .Values.files }}
  {{- /* A block reads well in a diff, but keeps only plain text exactly; and Helm erases the phrase below. */}}
  {{- if and (regexMatch "^[!-~][\\pL\\pN\\pP\\pS \\n]*[!-~]\\n$" $text) (not (contains "<no value>" $text)) }}
  {{ include "orkestra.key" $path | toJson }}: |
    {{- trimSuffix "\n" $text | nindent 4 }}
  {{- else }}
  {{ include "orkestra.key" $path | toJson }}: {{ toJson $text }}
  {{- end }}
  {{- end }}
  .inputs.json: {{ toJson $inputs }}
