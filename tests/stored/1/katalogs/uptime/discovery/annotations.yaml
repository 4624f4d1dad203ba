# Reads the annotations of an Ingress and its Namespace. A key is written without its prefix.
functions:
  - name: prefix
    expression: monitor.uptimehunt.io/

  - name: written
    description: The values of an annotation, the Ingress's before the Namespace's.
    params: [key]
    expression: |
      {{ with index .metadata.annotations (print prefix $key) }} {{ yield (trimSpace .) }} {{ end }}
      {{ with index .cross.namespace.annotations (print prefix $key) }} {{ yield (trimSpace .) }} {{ end }}

  - name: setting
    description: The first value of an annotation that is sound; nothing if there is none.
    params: [key]
    expression: |
      {{ range written $key }}
        {{ if not (fault $key .) }} {{ return . }} {{ end }}
      {{ end }}

  - name: allowsRemoval
    description: Unlike other settings, a mistake here does not fall back on the Namespace.
    expression: '{{ eq (toLower (listGet (written "allow-removal") 0)) "true" }}'

  - name: fault
    description: What is wrong with the value of an annotation, if anything.
    params: [key, value]
    expression: |
      {{ if gt (len $value) 4096 }} is over 4,096 bytes
      {{ else if eq $key "enabled" "allow-removal" }}
        {{ if not (eq (toLower $value) "true" "false") }} is not true or false {{ end }}
      {{ else if eq $key "method" }}
        {{ if not (eq (toUpper $value) "GET" "HEAD" "POST") }} is not GET, HEAD or POST {{ end }}
      {{ else if eq $key "scheme" }}
        {{ if not (eq (toLower $value) "auto" "http" "https") }} is not auto, http or https {{ end }}
      {{ else if eq $key "interval" }}
        {{ if not (isInterval (withUnit $value)) }} is not minutes or a duration, from 1s to 24h {{ end }}
      {{ else if eq $key "path" }}
        {{ if not (isPath $value) }} is not a path such as /healthz {{ end }}
      {{ else if not (eq $key "name" "project" "icon" "expect-status") }} is set on an unknown annotation
      {{ end }}

  - name: withUnit
    description: A bare number is minutes.
    params: [interval]
    expression: '{{ regexReplace $interval `^\d+$` "${0}m" }}'

  - name: isInterval
    description: Whether a Check takes this as its interval.
    params: [text]
    expression: |
      {{ and (regexMatch $text `^(\d{1,5}[smh]){1,3}$`)
             (ge (durationSeconds $text) 1) (le (durationSeconds $text) 86400) }}

  - name: isPath
    description: Whether this can follow the host in a URL, and in an externalId.
    params: [text]
    expression: '{{ and (le (len $text) 2048) (regexMatch $text `^/[^\p{Z}\p{Cc}#|\\]*$`) }}'

  - name: normalPath
    description: A path without its query and trailing slashes, as paths are compared.
    params: [path]
    expression: '{{ regexReplace $path `/*(\?.*)?$` "" | default "/" }}'

  - name: statusEntries
    description: The entries of a value of expect-status, such as /hook=403;200,204. A malformed one has no codes.
    params: [value]
    expression: |
      {{ range split $value ";" }}
        {{ $text := trimSpace . }}
        {{ if regexMatch $text `^(/\S*\s*=\s*)?[1-5]\d\d(\s*,\s*[1-5]\d\d){0,99}$` }}
          {{ $path := trimSpace (trimSuffix (regexFind $text `(?s)^.*=`) "=") }}
          {{ yield (dict "path" (and $path (normalPath $path)) "codes" (regexFind $text `[^=]*$`)) }}
        {{ else if $text }}
          {{ yield (dict "malformed" $text) }}
        {{ end }}
      {{ end }}

  - name: healthyCodes
    description: The codes of the path's own entry, else of the bare one; on the Ingress, else on the Namespace.
    params: [path]
    expression: |
      {{ range $value := written "expect-status" }}
        {{ if fault "expect-status" $value }} {{ continue }} {{ end }}
        {{ $entries := statusEntries $value }}
        {{ range $wanted := list (normalPath $path) "" }}
          {{ range $entries }}
            {{ if eq .path $wanted }} {{ return (integers .codes) }} {{ end }}
          {{ end }}
        {{ end }}
      {{ end }}
      {{ return (list 200) }}

  - name: integers
    params: [text]
    expression: "{{ range toList $text }} {{ yield (toInt .) }} {{ end }}"

  - name: mistakes
    description: A sentence for each annotation, or entry of one, that is ignored.
    expression: |
      {{ range $kind, $all := dict "Ingress" .metadata.annotations "Namespace" .cross.namespace.annotations }}
        {{ range $name, $value := $all }}
          {{ if not (and $value (hasPrefix $name prefix)) }} {{ continue }} {{ end }}
          {{ range faults (trimPrefix $name prefix) (trimSpace $value) }}
            {{ yield (printf "%s of the %s: %s" $name $kind .) }}
          {{ end }}
        {{ end }}
      {{ end }}

  - name: faults
    params: [key, value]
    expression: |
      {{ with fault $key $value }}
        {{ yield (printf "%q %s" (truncate $value 60) .) }}
      {{ else with eq $key "expect-status" }}
        {{ range statusEntries $value }}
          {{ with .malformed }} {{ yield (printf "%q is not CODES or /PATH=CODES" (truncate . 60)) }} {{ end }}
        {{ end }}
      {{ end }}
