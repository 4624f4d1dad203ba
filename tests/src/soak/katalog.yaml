# Widget --Published, Failed--> Gadget --Relayed--> Gizmo
#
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
            Failed: {type: Warning, reason: Failed, message: "{{ .metadata.name }} failed", on: [failure]}

    gadget:
      apiTypes: {group: test.orkestra.dev, version: v1, kind: Gadget}
      operatorBox:
        observe:
          events:
            source: {regarding: {kind: Widget, name: "{{ .spec.source }}"}}
        reconcile:
          onReconcile:
            configMaps:
              - {name: "{{ .metadata.name }}", namespace: $NS-far, data: {value: "{{ .events.source.message }}"}}
        emit:
          status:
            fields: [{path: value, value: "{{ .events.source.message }}"}]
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
              - {name: "{{ .metadata.name }}", namespace: $NS-far, data: {value: "{{ .events.source.message }}"}}
        emit:
          status:
            fields: [{path: value, value: "{{ .events.source.message }}"}]
