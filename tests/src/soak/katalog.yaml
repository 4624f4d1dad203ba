# Widget --Published, Failed--> Gadget --Relayed--> Gizmo
#        \--Failed, each one--> Part --> webhook
#
# Events expire during the run, so Gadgets and Gizmos keep the last message in status.
# Gadgets and Gizmos keep their child in another namespace, so that it is the runtime that has to delete it.
spec:
  crds:
    widget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Widget}
      operatorBox:
        reconcile:
          onCreate:
            secrets:
              - {name: "{{ .metadata.name }}", once: true, data: {token: "{{ randomHex 8 }}"}}
          onReconcile:
            configMaps:
              - name: "{{ .metadata.name }}-{{ .item }}"
                data: {value: "{{ .spec.value }}"}
                forEach: {field: spec.parts}
            custom:
              - apiVersion: v1
                kind: ConfigMap
                metadata: {name: "{{ .metadata.name }}-refused", labels: {tier: "{{ .spec.flaw }}"}}
                when: [{field: spec.flaw, exists: true}]
        emit:
          status:
            fields: [{path: value, value: "{{ .spec.value }}"}]
          events:
            Published: {type: Normal, reason: Published, message: "{{ .metadata.name }}={{ .spec.value }}", on: [ready]}
            Failed: {type: Warning, reason: Failed, message: "{{ .metadata.name }}!{{ .spec.value }}", on: [failure]}

    gadget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Gadget}
      operatorBox:
        observe:
          events:
            source: {regarding: {kind: Widget, name: "{{ .spec.source }}"}}
        reconcile:
          onReconcile:
            configMaps:
              - {name: "{{ .metadata.name }}", namespace: $NS-far, data: {value: "{{ or .events.source.message .status.value }}"}}
        emit:
          status:
            fields: [{path: value, value: "{{ or .events.source.message .status.value }}"}]
          events:
            Relayed: {type: Normal, reason: Relayed, message: "{{ .metadata.name }}<{{ .status.value }}"}

    gizmo:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Gizmo}
      operatorBox:
        observe:
          events:
            source: {reason: Relayed, regarding: {kind: Gadget, name: "{{ .spec.source }}"}}
        reconcile:
          onReconcile:
            configMaps:
              - {name: "{{ .metadata.name }}", namespace: $NS-far, data: {value: "{{ or .events.source.message .status.value }}"}}
        emit:
          status:
            fields: [{path: value, value: "{{ or .events.source.message .status.value }}"}]

    part:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Part}
      operatorBox:
        observe:
          events:
            failed: {reason: Failed}
        reconcile:
          queue: {retryBackoff: {initial: 250ms, max: 2s}}
          onReconcile:
            external:
              - name: page
                forEach: {field: .events.failed.pending, as: event}
                method: POST
                url: $WEBHOOK/$REVISION
                timeout: 500ms
                body: '{{ dict "id" .event.id "message" .event.message "occurrences" .event.occurrences }}'
