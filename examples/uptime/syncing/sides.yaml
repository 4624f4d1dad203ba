# The two sides that are compared: the cluster's Checks, and the account's services.
functions:
  - name: api
    expression: '{{ trimSuffix .inputs.apiUrl "/" }}'

  # It names each field that it reads. A whole Check would start a sync at every probe, which writes its status.
  - name: wanted
    description: What each Check asks of its service. One that was not discovered, or is a copy from another namespace,
      is keyed by its own uid and name.
    expression: |
      {{ $homes := groupBy ingressHomes "uid" }}
      {{ range .cross.checks.items }}
        {{ $home := (first (index $homes (regexFind .spec.externalId `^[^|]*`))).namespace | default .namespace }}
        {{ $key := and (eq $home .namespace) .spec.externalId | default (print .metadata.uid "|" .name) }}
        {{ yield (dict "check" (print .namespace "/" .name) "externalId" $key "project" .namespace
                       "name" (.spec.displayName | default .name) "url" .spec.url "method" .spec.method
                       "interval" (minutes .spec.interval) "paused" .spec.paused "ignored" .spec.ignored
                       "obstacle" (obstacle .spec.url .spec.expectStatus)) }}
      {{ end }}

  - name: ingressHomes
    expression: '{{ range .cross.ingresses.items }} {{ yield (dict "uid" .metadata.uid "namespace" .namespace) }} {{ end }}'

  - name: minutes
    description: The service takes whole minutes, from 1 to 60.
    params: [interval]
    expression: "{{ return (min 60 (toInt (div (add (durationSeconds $interval) 59) 60))) }}"

  - name: obstacle
    description: Why a service for this Check would need a field whose name or values are not known.
    params: [url, codes]
    expression: |
      {{ if regexMatch $url `^https?://[^/?]*@` }} its URL has a password, and the API's fields for that are not known
      {{ else if ne (toJson $codes) "[200]" }} it expects {{ toJson $codes }}, and the API's field for that is not known
      {{ end }}

  - name: projects
    description: The latest list of projects. A reply that is no list must not pass for an empty one.
    expression: |
      {{ $all := ternary .external.projectsAgain.called .external.projectsAgain.json.data .external.projects.json.data }}
      {{ if not (typeList $all) }} {{ fail "the reply to GET /projects has no list under data" }} {{ end }}
      {{ range $all }} {{ yield (dict "id" .id "name" .name) }} {{ end }}

  - name: services
    description: The account's services. The two lists must agree, since either may be only a first page.
    expression: |
      {{ $all := .external.services.json.data }}
      {{ if not (typeList $all) }} {{ fail "the reply to GET /services has no list under data" }} {{ end }}
      {{ $missing := 0 }}
      {{ $projects := groupBy projects "id" }}
      {{ range .external.projects.json.data }}
        {{ if eq .service_count nil }} {{ fail "GET /projects has no service_count, so a partial list would go unnoticed" }} {{ end }}
        {{ $missing = add $missing .service_count }}
      {{ end }}
      {{ range $at, $service := $all }}
        {{ with .project_id }}
          {{ if not (index $projects (print .)) }} {{ fail (print "GET /projects lacks the project " . " of a service") }} {{ end }}
          {{ $missing = sub $missing 1 }}
        {{ end }}
        {{ yield (dict "at" $at "id" .id "externalId" .external_id "url" .config.url
                       "place" (place .project_id .external_id)) }}
      {{ end }}
      {{ if gt $missing 0 }} {{ fail (print "GET /services lacks " $missing " services that the projects count") }} {{ end }}

  - name: place
    description: What stays of a key when an Ingress is recreated. It has the project, so that no namespace takes another's.
    params: [projectId, externalId]
    expression: '{{ $projectId }}{{ regexFind $externalId `\|.*` }}'
