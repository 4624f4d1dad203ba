# Pairs Checks with services, and lists the writes that make them agree.
include: sides.yaml
functions:
  - name: unclaimed
    description: The services that have a key, but not that of any Check.
    expression: |
      {{ $checks := groupBy wanted "externalId" }}
      {{ range services }}
        {{ if and .externalId (not (index $checks .externalId)) }} {{ yield . }} {{ end }}
      {{ end }}

  - name: keyed
    description: Each Check with its project's id, and with the service that has its key, or else with its place.
    expression: |
      {{ $projects := groupBy projects "name" }}
      {{ $services := groupBy services "externalId" }}
      {{ range $at, $check := wanted }}
        {{ $projectId := (first (index $projects .project)).id }}
        {{ $own := first (index $services .externalId) }}
        {{ yield (dict "at" $at "projectId" $projectId "service" $own.at
                       "place" (and (not $own) $projectId (place $projectId .externalId))) }}
      {{ end }}

  - name: pairs
    description: The same, after the first Check without a service at each place has adopted the one that is left there.
    expression: |
      {{ $left := groupBy unclaimed "place" }}
      {{ $heirs := groupBy keyed "place" }}
      {{ range keyed }}
        {{ $orphan := and .place (eq (index $heirs .place 0).at .at) (first (index $left .place)) }}
        {{ if $orphan }} {{ yield (dict "at" .at "projectId" .projectId "service" $orphan.at "adopts" true) }}
        {{ else }} {{ yield (dict "at" .at "projectId" .projectId "service" .service) }}
        {{ end }}
      {{ end }}

  - name: obstacles
    description: For each Check, why its service is neither created nor changed, if it is not.
    expression: |
      {{ $checks := wanted }}
      {{ $sharing := groupBy $checks "externalId" }}
      {{ $byHand := groupBy (index (groupBy services "externalId") "") "url" }}
      {{ range pairs }}
        {{ $check := index $checks .at }}
        {{ if $check.obstacle }} {{ yield $check.obstacle }}
        {{ else if gt (len (index $sharing $check.externalId)) 1 }} {{ yield "another Check has its externalId" }}
        {{ else if and (eq .service nil) (index $byHand $check.url) }}
          {{ yield "a service without an external_id already has its URL" }}
        {{ else }} {{ yield "" }}
        {{ end }}
      {{ end }}

  - name: writable
    description: The pairs whose service may be created or changed.
    expression: |
      {{ $checks := wanted }} {{ $obstacles := obstacles }}
      {{ range pairs }}
        {{ if not (or (index $checks .at).ignored (index $obstacles .at)) }} {{ yield . }} {{ end }}
      {{ end }}

  - name: withoutProject
    description: The Checks whose namespace has no project yet.
    expression: |
      {{ $checks := wanted }}
      {{ range writable }} {{ if not .projectId }} {{ yield (index $checks .at) }} {{ end }} {{ end }}

  - name: rekeys
    description: Nothing but the key is sent, so that the service keeps its history and stays paused.
    expression: |
      {{ $checks := wanted }} {{ $services := services }}
      {{ range pairs }}
        {{ $check := index $checks .at }}
        {{ if .adopts }}
          {{ yield (dict "check" $check.check "id" (index $services .service).id "body" (dict "external_id" $check.externalId)) }}
        {{ end }}
      {{ end }}

  - name: updates
    description: Only what differs, and never `enabled` or an icon. `config` goes whole, in case it replaces the stored one.
    expression: |
      {{ $checks := wanted }}
      {{ range writable }}
        {{ if or (eq .service nil) (not .projectId) }} {{ continue }} {{ end }}
        {{ $check := index $checks .at }}
        {{ $live := index $.external.services.json.data .service }}
        {{ $body := dict }}
        {{ range $field, $value := dict "name" $check.name "interval" $check.interval "project_id" .projectId }}
          {{ if ne (print $value) (print (index $live $field)) }} {{ $body = merge (dict $field $value) $body }} {{ end }}
        {{ end }}
        {{ if or (ne $live.config.url $check.url) (ne ($live.config.method | default "GET") $check.method) }}
          {{ $body = merge (dict "config" (merge (dict "url" $check.url "method" $check.method) $live.config)) $body }}
        {{ end }}
        {{ if $body }} {{ yield (dict "check" $check.check "id" $live.id "body" $body) }} {{ end }}
      {{ end }}

  - name: creations
    expression: |
      {{ $checks := wanted }}
      {{ range writable }}
        {{ $check := index $checks .at }}
        {{ if and (eq .service nil) .projectId }}
          {{ yield (dict "check" $check.check "body" (dict
               "name" $check.name "type" "http" "interval" $check.interval "enabled" (not $check.paused)
               "project_id" .projectId "external_id" $check.externalId
               "config" (dict "url" $check.url "method" $check.method))) }}
        {{ end }}
      {{ end }}
