# Decides which services are deleted. The uid that starts a service's key says whose permission that takes.
include: plan.yaml
functions:
  - name: owners
    description: Each Ingress, and each Check that was not discovered, with whether it allows removal.
    expression: |
      {{ $inherited := groupBy namespaceSettings "name" }}
      {{ range .cross.ingresses.items }}
        {{ $value := or (index .annotations "monitor.uptimehunt.io/allow-removal") (first (index $inherited .namespace)).value }}
        {{ yield (dict "uid" .metadata.uid "allows" (eq (toLower (trimSpace $value)) "true")) }}
      {{ end }}
      {{ range .cross.checks.items }}
        {{ if .spec.externalId }} {{ continue }} {{ end }}
        {{ $value := or (index .annotations "monitor.uptimehunt.io/allow-removal") (first (index $inherited .namespace)).value }}
        {{ yield (dict "uid" .metadata.uid "allows" (eq (toLower (trimSpace $value)) "true")) }}
      {{ end }}

  - name: namespaceSettings
    expression: |
      {{ range .cross.namespaces.items }}
        {{ yield (dict "name" .name "value" (index .annotations "monitor.uptimehunt.io/allow-removal")) }}
      {{ end }}

  - name: removable
    description: The uids that allow removal; and those that did when they were deleted, while they have a service.
    expression: |
      {{ $live := groupBy owners "uid" }}
      {{ $inUse := groupBy serviceOwners "uid" }}
      {{ range owners }} {{ if .allows }} {{ yield .uid }} {{ end }} {{ end }}
      {{ range .status.removable }}
        {{ if and (not (index $live .)) (index $inUse .) }} {{ yield . }} {{ end }}
      {{ end }}

  - name: serviceOwners
    expression: '{{ range services }} {{ yield (dict "uid" (regexFind .externalId `^[^|]*`)) }} {{ end }}'

  - name: leaving
    description: The services that no Check has or adopts, and that may be removed, each with when that was first seen.
    expression: |
      {{ $allowed := groupBy removableOwners "uid" }}
      {{ $paired := groupBy pairs "service" }}
      {{ $known := groupBy .status.leaving "externalId" }}
      {{ range unclaimed }}
        {{ if and (index $allowed (regexFind .externalId `^[^|]*`)) (not (index $paired (print .at))) }}
          {{ $since := (first (index $known .externalId)).since | default $.external.services.calledAt }}
          {{ yield (dict "id" .id "externalId" .externalId "since" $since) }}
        {{ end }}
      {{ end }}

  - name: removableOwners
    expression: '{{ range removable }} {{ yield (dict "uid" .) }} {{ end }}'

  - name: deletions
    description: Counted up to the time of the list, so that the result stays the same throughout a reconcile.
    expression: |
      {{ range leaving }}
        {{ $waited := sub (timeSince .since) (timeSince $.external.services.calledAt) }}
        {{ if ge $waited (durationSeconds $.inputs.removeAfter) }} {{ yield (dict "check" .externalId "id" .id) }} {{ end }}
      {{ end }}

  - name: stillLeaving
    expression: '{{ range leaving }} {{ yield (dict "externalId" .externalId "since" .since) }} {{ end }}'
