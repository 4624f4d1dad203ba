# Keeps a service in an UptimeHunt account for each Check. SYNCING.md has the rules, and says which routes are inferred.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: uptime-syncing
  description: Keeps a service in an UptimeHunt account for each Check.

# Inputs, not fields of the CR: whoever runs the operator decides where the token goes.
inputs:
  - name: apiUrl
    description: The base URL of the API.
    type: string
    default: https://app.uptimehunt.io/api/v1
  - name: tokenSecret
    description: A Secret in the runtime's namespace, with a service token under the key token.
    type: string
    default: uptimehunt-token
  - name: resync
    description: How often the account is listed, to correct what has changed there.
    type: duration
    default: 10m
  - name: removeAfter
    description: How long a Check must be gone before its service is deleted, so that a recreated one can take it over.
    type: duration
    default: 5m
  - name: scope
    description: With cluster, allow-removal is inherited from the Namespace; with namespace no Namespace is read.
    enum: [cluster, namespace]
    default: cluster

notes:
  include: syncing/report.yaml

spec:
  crds:
    syncing:
      description: Turns the sync on, and reports on it. There is one, named uptimehunt.
      apiTypes: {group: uptime.orkestra.dev, version: v1alpha1, kind: Account}
      namespaced: false
      schema:
        status:
          checks: integer
          unsyncedCount: integer | description="How many Checks have no current service."
          unsynced: '[]string | description="The first 50 of those, each with the reason."'
          omitted: '[]string | description="The first 50 values of Checks that were not sent as they are."'
          removable: '[]string | description="The uids of the Ingresses and Checks that allow, or last allowed, removal."'
          leaving: '[]Leaving | description="The services that will be deleted unless their Check comes back."'
        types:
          Leaving: {externalId: string, since: string}
        additionalPrinterColumns:
          - {name: Checks, jsonPath: .status.checks}
          - {name: Unsynced, jsonPath: .status.unsyncedCount}
          - {name: Error, jsonPath: .status.lastError}
      crFiles: [syncing/account.yaml]
      admission:
        validation:
          rules:
            # Two would each create the missing services.
            - field: metadata.name
              equals: uptimehunt
              message: must be uptimehunt, because one Account syncs every Check
            - field: '{{ regexMatch .inputs.apiUrl `^(https://|http://(localhost|127\.0\.0\.1)(:\d+)?(/|$))` }}'
              equals: true
              link: apiUrl
              message: the input apiUrl must start with https://, or the token would be sent unencrypted
      operatorBox:
        observe:
          cross:
            - {as: checks, apiVersion: uptime.orkestra.dev/v1alpha1, kind: Check, strategy: all}
            - {as: ingresses, apiVersion: networking.k8s.io/v1, kind: Ingress, strategy: all}
            - as: namespaces
              apiVersion: v1
              kind: Namespace
              strategy: all
              when: [{field: inputs.scope, equals: cluster}]

        reconcile:
          # Without a resync, a reconcile that makes calls is repeated every 30 s.
          resync: 24h
          requeue: {after: "{{ .inputs.resync }}"}
          onReconcile:
            # A failed call ends the reconcile, and the next one lists again. So no write rests on a failed or an
            # old list, and a create whose answer was lost is not repeated.
            external:
              - name: projects
                url: "{{ api }}/projects"
                auth: &token {secretRef: {name: "{{ .inputs.tokenSecret }}", key: token}}
              - name: services
                url: "{{ api }}/services"
                auth: *token

              - name: createProject
                forEach: {field: '{{ keys (groupBy withoutProject "project") }}'}
                method: POST
                url: "{{ api }}/projects"
                auth: *token
                body: '{{ dict "name" .item }}'
                # The refusal of one write is a result, so that it holds up no other.
                expectedStatus: &answered [200, 201, 202, 204, 400, 402, 403, 404, 409, 422, 500]
              # What a create answers is not known, so the ids come from the list.
              - name: projectsAgain
                when: [{field: external.createProject.called, equals: true}]
                url: "{{ api }}/projects"
                auth: *token

              - name: rekey
                forEach: {field: "{{ rekeys }}"}
                method: PATCH
                url: "{{ api }}/services/{{ urlquery .item.id }}"
                auth: *token
                body: "{{ .item.body }}"
                expectedStatus: *answered
              - name: update
                forEach: {field: "{{ updates }}"}
                method: PATCH
                url: "{{ api }}/services/{{ urlquery .item.id }}"
                auth: *token
                body: "{{ .item.body }}"
                expectedStatus: *answered
              - name: delete
                forEach: {field: "{{ deletions }}"}
                method: DELETE
                url: "{{ api }}/services/{{ urlquery .item.id }}"
                auth: *token
                expectedStatus: *answered
              # Last, because the deletions may make room in an account that is at its limit.
              - name: create
                forEach: {field: "{{ creations }}"}
                method: POST
                url: "{{ api }}/services"
                auth: *token
                body: "{{ .item.body }}"
                expectedStatus: *answered

        emit:
          status:
            readyWhen: [{field: "{{ empty refusals }}", equals: true}]
            fields:
              - {path: checks, value: "{{ len wanted }}", on: [success]}
              - {path: unsyncedCount, value: "{{ len unsynced }}", on: [success]}
              - {path: unsynced, value: "{{ firstFifty unsynced }}", on: [success]}
              - {path: omitted, value: "{{ firstFifty omitted }}", on: [success]}
              - {path: removable, value: "{{ removable }}", on: [success]}
              - {path: leaving, value: "{{ stillLeaving }}", on: [success]}
          events:
            ChecksNotSynced:
              type: Warning
              reason: ChecksNotSynced
              message: '{{ join .status.unsynced "; " }}'
              on: [success]
              when: [{field: status.unsyncedCount, greaterThan: 0}]
