# Decides which Ingresses are monitored, which endpoints each has, and what their Checks say.
include: annotations.yaml
functions:
  - name: isConsidered
    description: Whether its class is wanted, and it is not one of cert-manager's short-lived solvers.
    expression: |
      {{ $class := or .spec.ingressClassName (index .metadata.annotations "kubernetes.io/ingress.class") }}
      {{ and (or (empty .inputs.classAllow) (listHas .inputs.classAllow $class))
             (not (listHas .inputs.classDeny $class))
             (empty (index .metadata.labels "acme.cert-manager.io/http01-solver")) }}

  - name: isMonitored
    expression: '{{ and isConsidered (toBool (setting "enabled" | default (eq .inputs.mode "all"))) }}'

  - name: routes
    description: Each host and path of a monitored Ingress, with the obstacle to checking it, if there is one.
    expression: |
      {{ range $rule := ternary isMonitored .spec.rules nil }}
        {{ range pathsOf $rule }}
          {{ $path := ternary (eq .pathType "Exact") .path (plainPrefix .path) }}
          {{ yield (dict "host" $rule.host "path" $path "key" (print $rule.host (normalPath $path))
                         "obstacle" (obstacle $rule.host $path .pathType)) }}
        {{ end }}
      {{ end }}

  - name: plainPrefix
    description: A path without the glob or regex that only says "and all below it", as in /*, /app/.* or ^/app(/|$)(.*).
    params: [path]
    expression: |
      {{ $slash := `(\(/\|\$\)|\(\$\|/\)|/\?)?` }}
      {{ $anything := `(\(/?\.\*\)\??|\(\$\|/\.\*\)|\.\*|\*\*?)?` }}
      {{ $start := regexReplace (trimPrefix $path "^") (print $slash $anything `\$?$`) "" }}
      {{ $plain := regexReplace $start `\\([./-])` "${1}" | default "/" }}
      {{ return (ternary (isPattern $plain) $path $plain) }}

  - name: isPattern
    params: [path]
    expression: '{{ regexMatch $path `[*+?()\[\]{}^$|\\]` }}'

  - name: pathsOf
    description: The path annotation, else a rule's own paths. cert-manager adds one while it solves a challenge.
    params: [rule]
    expression: |
      {{ with setting "path" }}
        {{ yield (dict "path" . "pathType" "Exact") }}
      {{ else }}
        {{ range $rule.http.paths | default (list (dict "path" "/")) }}
          {{ if not (hasPrefix .path "/.well-known/acme-challenge/") }} {{ yield . }} {{ end }}
        {{ end }}
      {{ end }}

  - name: obstacle
    params: [host, path, type]
    expression: |
      {{ if not $host }} its rule has no host
      {{ else if hasPrefix $host "*" }} its host is a wildcard
      {{ else if and (ne $type "Exact") (isPattern $path) }} its path is a pattern
      {{ else if not (isPath $path) }} its path cannot be part of a URL
      {{ end }}

  - name: checkable
    expression: "{{ range routes }} {{ if not .obstacle }} {{ yield . }} {{ end }} {{ end }}"

  - name: endpoints
    description: What gets a Check.
    expression: |
      {{ $all := uniqBy checkable "key" }}
      {{ $alone := eq (len $all) 1 }}
      {{ range $all }} {{ yield (dict "host" .host "path" .path "key" .key "alone" $alone) }} {{ end }}

  - name: skipped
    description: A sentence for each route that gets no Check.
    expression: |
      {{ if and isMonitored (not .spec.rules) }} {{ yield "no Check for the default backend: it has no host" }} {{ end }}
      {{ range uniqBy routes "key" }}
        {{ if .obstacle }}
          {{ yield (printf "no Check for %q: %s" (truncate (print .host .path) 100) .obstacle) }}
        {{ end }}
      {{ end }}

  - name: heldByOthers
    description: The URLs whose Check another Ingress holds.
    expression: |
      {{ range .children.checks }}
        {{ if not (hasPrefix .spec.externalId $.metadata.uid) }} {{ yield .spec.url }} {{ end }}
      {{ end }}

  - name: checkName
    description: The hash tells apart the endpoints whose slugs are alike, such as /a-b and /a/b.
    params: [endpoint]
    expression: '{{ trim (truncateName (slugify $endpoint.key) 100) "-" }}-{{ sha256sum $endpoint.key }}'

  - name: scheme
    description: A wildcard in spec.tls stands for exactly one label.
    params: [host]
    expression: |
      {{ $chosen := toLower (setting "scheme" | default .inputs.scheme) }}
      {{ if ne $chosen "auto" }} {{ return $chosen }} {{ end }}
      {{ $wildcard := regexReplace $host `^[^.]+` "*" }}
      {{ range .spec.tls }}
        {{ if or (listHas .hosts $host) (listHas .hosts $wildcard) }} {{ return "https" }} {{ end }}
      {{ end }}
      {{ return "http" }}

  - name: displayName
    params: [endpoint]
    expression: |
      {{ $address := print $endpoint.host $endpoint.path }}
      {{ with setting "name" }}
        {{ return (ternary $endpoint.alone . (printf "%s (%s)" . $address)) }}
      {{ end }}
      {{ return $address }}

  - name: icon
    description: The icon annotation; nothing if the Check has an icon other than the one that we gave it.
    expression: |
      {{ $ours := index .child.metadata.annotations "uptime.orkestra.dev/discovered-icon" }}
      {{ if or (not .child.spec.icon) (eq .child.spec.icon $ours) }} {{ return (setting "icon") }} {{ end }}
