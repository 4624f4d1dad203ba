apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: {name: shop, version: 1.10, tags: [web]}
inputs:
  - {name: registry, default: example.test, type: string}
notes:
  functions:
    - {name: host, expression: "{{ .metadata.name }}.local"}
profiles:
  reconciler: [{name: calm, workers: 1, resync: 1h}]
  resources: [{name: mini, description: Small, requests: {cpu: 10m}}]
spec:
  finalizers: [example.test/shop]
  crds:
    shop:
      crdFile: ./crds/shop.yaml
      crFiles: [shop.yaml]
      setup: {apply: [ns.yaml], wait: [{kind: Namespace, name: a, timeout: 1m}]}
      dependsOn: {till: healthy, stock: {condition: started}}
      labels: {team: "{{ .spec.team }}"}
      admission:
        validation:
          rules: [{field: spec.size, min: 1, action: warn, when: [{field: spec.open}]}]
        mutation:
          rules: [{field: spec.size, default: 2, valueType: Integer}]
      operatorBox:
        observe:
          events:
            failed: {type: Warning, regarding: {kind: Till, name: "{{ .spec.till }}"}, on: [create]}
          watch: [{apiVersion: v1, kind: ConfigMap, keyFrom: {label: shop}}]
          cross: [{apiVersion: v1, kind: Service, selector: {name: db}, as: db}]
        preReconcile:
          sentinels: [generationChanged]
          reconcileGate:
            failPolicy: closed
            or: [{dayOfWeek: {in: [Monday, friday]}}, {time: {after: "09:00"}}]
        runtime:
          targetNamespaces: ["*"]
          maxChildren: 2000
          maxChildrenSize: 64
          rules: [{apiGroups: [""], resources: [pods/log], verbs: [get], resourceNames: [a], namespace: b}]
          cleanup: {when: [{field: status.done, equals: true}], deleteAfter: 2d}
        reconcile:
          workers: 4
          queue: {retryBackoff: 2s}
          requeue: {after: "{{ .spec.every }}"}
          normalize: {spec: {city: "{{ toLower .spec.city }}"}, types: {city: string}}
          managedResources: [{group: example.test, plural: tills}]
          onReconcile:
            external:
              - name: stock
                url: "http://stock/{{ .item }}"
                forEach: {field: spec.items}
                auth: {secretRef: {name: stock, key: token}}
                retryBackoff: {initial: 1s, multiplier: 2}
                cacheFor: 5m
            deployments:
              - id: web
                after: [till]
                image: "{{ .spec.image }}"
                env: "{{ .spec.env }}"
                prune: false
                retain: "{{ .spec.keep }}"
            custom:
              - id: till
                apiVersion: example.test/v1
                kind: Till
                metadata: {name: till}
                readyWhen: [{field: status.phase, operator: in, value: "Open,Busy"}]
                spec: {mode: 0755, big: 9007199254740993, answer: yes, none: null, anyOf: [1]}
            secrets:
              - data:
                  note: |
                    two
                    lines
          onDelete:
            ordered: true
            timeout: never
            groups: [{name: first, services: [{name: a, port: 80}]}]
        emit:
          status:
            readyWhen: [{field: status.url}]
            fields: [{path: url, value: "{{ host }}", on: [ready]}]
          events:
            Failed: {type: Warning, reason: Failed, message: "{{ .status.lastError }}", on: [failure]}
