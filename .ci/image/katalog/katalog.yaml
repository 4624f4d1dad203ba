# Reports in a CR's status whether each thing that the image has to provide works.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: {name: probe}
inputs:
  - {name: url, required: true}
spec:
  crds:
    probe:
      apiTypes: {group: example.orkestra.dev, version: v1, kind: Probe}
      schema:
        spec:
          cronJob: object | required=true
      operatorBox:
        reconcile:
          onReconcile:
            external:
              - {name: server, url: "{{ .inputs.url }}"}
        emit:
          status:
            fields:
              - {path: reply, value: "{{ .external.server.body }}"}
              - {path: nextRun, value: "{{ cronJobNextScheduleTime .spec.cronJob }}"}
              - {path: halfOfDay, value: AM, when: [{time: {before: "11:59"}}]}
              - {path: halfOfDay, value: PM, when: [{time: {after: "12:00"}}]}
