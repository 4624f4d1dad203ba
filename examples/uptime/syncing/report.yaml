# Words what a sync has left undone, for the Account's status.
include: removal.yaml
functions:
  - name: refusals
    description: A sentence for each write that the API has refused, and each Check whose project it has not made.
    expression: |
      {{ range withoutProject }} {{ yield (print .check ": its project could not be created") }} {{ end }}
      {{ range refused "re-key" rekeys .external.rekey.results }} {{ yield . }} {{ end }}
      {{ range refused "update" updates .external.update.results }} {{ yield . }} {{ end }}
      {{ range refused "delete" deletions .external.delete.results }} {{ yield . }} {{ end }}
      {{ range refused "create" creations .external.create.results }} {{ yield . }} {{ end }}

  - name: refused
    params: [verb, writes, results]
    expression: |
      {{ range $at, $result := $results }}
        {{ if and (ge .statusCode 400) (not (and (eq $verb "delete") (eq .statusCode 404))) }}
          {{ yield (printf "%s: the API refused to %s its service: %d %s" (listGet $writes $at).check $verb .statusCode (truncate .body 100)) }}
        {{ end }}
      {{ end }}

  - name: unsynced
    expression: |
      {{ range refusals }} {{ yield . }} {{ end }}
      {{ $obstacles := obstacles }}
      {{ range $at, $check := wanted }}
        {{ with and (not .ignored) (index $obstacles $at) }} {{ yield (print $check.check ": " .) }} {{ end }}
      {{ end }}

  - name: omitted
    description: What a Check asks for, and its service does not get.
    expression: |
      {{ range .cross.checks.items }}
        {{ $check := print .namespace "/" .name }}
        {{ if .spec.icon }} {{ yield (print $check ": its icon is not sent, since the API's field for that is not known") }} {{ end }}
        {{ if and .spec.project (ne .spec.project .namespace) }}
          {{ yield (print $check ": its service is in the project of its namespace, not in " (truncate .spec.project 60)) }}
        {{ end }}
        {{ if ne (mul (minutes .spec.interval) 60) (durationSeconds .spec.interval) }}
          {{ yield (print $check ": its interval of " .spec.interval " is sent as " (minutes .spec.interval) "m") }}
        {{ end }}
      {{ end }}

  - name: firstFifty
    params: [list]
    expression: "{{ return (slice $list 0 (min 50 (len $list))) }}"
