apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: reloader
spec:
  katalog: katalog.yaml
  cr: samples/shop.yaml
  expect:
    noErrors: true
    objects:
      Deployment/shop: {spec: {template: {metadata: {annotations: null}}}}
  steps:
    - name: a new label on the ConfigMap restarts nothing
      patch:
        ConfigMap/settings: {metadata: {labels: {team: shop}}}
      expect:
        absent: [{verb: patch, resource: deployments}]

    - name: new data restarts the Pods, once
      patch:
        ConfigMap/settings: {data: {theme: dark}}
      expect:
        ops: [{verb: patch, resource: deployments, name: shop, count: 1}]
        objects:
          Deployment/shop: {spec: {template: {metadata: {annotations: {}}}}}

    - name: a Secret that is missing for a while restarts nothing
      delete: Secret/token
      expect:
        absent: [{verb: patch, resource: deployments}]

    - name: its replacement does
      apply: {apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: second-token}}
      expect:
        ops: [{verb: patch, resource: deployments, name: shop, count: 1}]
