apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: {name: reloader, description: Restarts a labelled Deployment when a ConfigMap or a Secret that it uses changes.}
notes:
  functions:
    - name: sums # A checksum of each. The uid keeps a reader from guessing a weak Secret.
      expression: >-
        {{ $all := dict }}{{ range concatLists .cross.maps.items .cross.secrets.items -}}
        {{ $all = merge $all (dict (print .kind "/" .name) (list .metadata.uid .data .binaryData | toJson | sha256sum)) }}
        {{- end }}{{ return $all }}
    - {name: seen, expression: '{{ return (getAnnotation . "example.orkestra.dev/seen" | fromJson) }}'}
    - {name: changed, expression: "{{ ne (merge sums seen | toJson) (merge seen sums | toJson) }}"}
    - {name: lastRestart, expression: '{{ return (index .spec.template.metadata.annotations "example.orkestra.dev/config") }}'}
    - {name: allExist, expression: "{{ eq (len sums) (len (concatLists (podConfigMaps .) (podSecrets .))) }}"}
spec:
  crds:
    reloader:
      apiTypes: {kind: Deployment}
      crFiles: [samples/shop.yaml]
      labelSelector: {example.orkestra.dev/reload: "true"}
      operatorBox:
        observe:
          cross:
            - {as: maps, apiVersion: v1, kind: ConfigMap, strategy: all, selector: {names: "{{ podConfigMaps . }}"}}
            - {as: secrets, apiVersion: v1, kind: Secret, strategy: all, selector: {names: "{{ podSecrets . }}"}}
        reconcile:
          onReconcile:
            patches:
              - {forceConflict: true, apply: {metadata: {annotations: {example.orkestra.dev/seen: "{{ ternary allExist sums (merge sums seen) | toJson }}"}}}}
              - apply: {spec: {template: {metadata: {annotations: {example.orkestra.dev/config: "{{ ternary changed (toJson sums | sha256sum) lastRestart }}"}}}}}
