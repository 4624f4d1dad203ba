# Requests each Check's URL at its interval, keeps the outcome in status, and emits CheckDown and CheckUp.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: probing
notes:
  functions:
    # What this pass has learned. All are false while a Check is paused or ignored.
    - name: probed
      expression: '{{ eq .external.probe.called "true" }}'
    - name: failing
      expression: "{{ and probed (notEmpty .external.probe.error) }}"
    - name: outageBegins
      expression: "{{ and failing (empty .status.outage) }}"
    - name: outageEnds
      expression: "{{ and probed (not failing) (notEmpty .status.outage) }}"

    - name: probeError
      expression: "{{ truncate .external.probe.error 200 }}"

    # The outage that ends now, behind the nine incidents before it.
    - name: incidentsWithThisOne
      expression: |
        {{ range $at, $incident := .status.incidents }}
          {{ if ge (add $at 9) (len $.status.incidents) }} {{ yield $incident }} {{ end }}
        {{ end }}
        {{ yield (dict "start" .status.outage.start "end" .external.probe.calledAt "error" .status.outage.error) }}
    - name: lastIncident
      expression: "{{ return (listGet .status.incidents (sub (len .status.incidents) 1)) }}"
    # Even if it is over: after a crash, its CheckDown may still be owed.
    - name: lastOutage
      expression: "{{ return (or .status.outage lastIncident) }}"

    # How Events name a Check. They leave the cluster, so the URL loses its `user:password@` and its query.
    - name: address
      expression: '{{ regexReplace .spec.url "^(https?://)(?:[^/?]*@)?([^?]*).*" "${1}${2}" }}'
    - name: subject
      expression: "{{ with .spec.displayName }}{{ . }} at {{ end }}{{ address }}"
spec:
  crds:
    probing:
      crdFile: crds/check.yaml
      crFiles: [samples/check.yaml]
      operatorBox:
        reconcile:
          # A slow endpoint holds one of these for up to `timeout`.
          maxCalls: 512
          onReconcile:
            external:
              - name: probe
                when:
                  - {field: spec.paused, notEquals: true}
                  - {field: spec.ignored, notEquals: true}
                # orkestra:allow chosen-host -- that is what a Check is for; see Trust in README.md
                url: "{{ .spec.url }}"
                method: "{{ .spec.method }}"
                expectedStatus: "{{ .spec.expectStatus }}"
                # This is the schedule: passes reuse the result until it expires, or the request changes.
                cacheFor: "{{ .spec.interval }}"
                timeout: 10s
                # A connection that was kept would hide a broken DNS record or certificate.
                headers: {Connection: close}
                discardBody: true
                # An endpoint that is down is a result, not a failure of the operator.
                continueOnError: true
        emit:
          status:
            fields:
              # The last entry that applies wins.
              - {path: state, value: Up, on: [success]}
              - {path: state, value: Down, when: [{field: "{{ failing }}", equals: true}]}
              - {path: state, value: Paused, when: [{field: spec.paused, equals: true}]}
              - {path: state, value: Ignored, when: [{field: spec.ignored, equals: true}]}
              - {path: state, value: Unknown, on: [failure]}

              - path: lastProbe.time
                value: "{{ .external.probe.calledAt }}"
                when: &probed [{field: "{{ probed }}", equals: true}]
              - path: lastProbe.statusCode
                value: "{{ .external.probe.status }}"
                when: *probed
              - path: lastProbe.latencyMs
                value: "{{ if .external.probe.status }}{{ .external.probe.durationMs }}{{ end }}"
                when: *probed
              - path: lastProbe.error
                value: "{{ probeError }}"
                when: *probed

              - path: outage
                value: '{{ dict "start" .external.probe.calledAt "error" probeError }}'
                when: [{field: "{{ outageBegins }}", equals: true}]
              # An outage that ends moves to the list of incidents.
              - path: outage
                value: ""
                when: &ends [{field: "{{ outageEnds }}", equals: true}]
              - path: incidents
                value: "{{ incidentsWithThisOne }}"
                when: *ends
          events:
            # With `occurredAt`, each time is told once, and there is no Event while there is no time.
            CheckDown:
              type: Warning
              reason: CheckDown
              occurredAt: "{{ lastOutage.start }}"
              message: "{{ subject }} is down: {{ lastOutage.error }}"
            CheckUp:
              type: Normal
              reason: CheckUp
              occurredAt: "{{ lastIncident.end }}"
              message: "{{ subject }} is up again; it was down since {{ lastIncident.start }}"
