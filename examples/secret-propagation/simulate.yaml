apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: secret-propagation
spec:
  katalog: katalog.yaml
  cr: samples/registry.yaml
  expect:
    noErrors: true
    objects:
      Secret/team-blue/registry-token: {stringData: {token: first-token}}
    absent: [Secret/team-red/registry-token]
  steps:
    - name: a second CR has its own Secret and selector
      apply:
        - {apiVersion: v1, kind: Secret, metadata: {name: ca, namespace: platform}, stringData: {ca.crt: root}}
        - apiVersion: example.orkestra.dev/v1
          kind: SharedSecret
          metadata: {name: ca}
          spec: {secret: ca, namespaceSelector: {matchExpressions: [{key: tier, operator: DoesNotExist}]}}
      expect:
        objects:
          Secret/team-red/ca: {}
        absent: [Secret/team-blue/ca]

    - name: the copies follow their source
      patch:
        Secret/platform/registry-token: {stringData: {token: second-token}}
      expect:
        objects:
          Secret/team-blue/registry-token: {stringData: {token: second-token}}

    - name: a namespace that stops matching loses its copy
      patch:
        Namespace/team-blue: {metadata: {labels: {tier: null}}}
      expect:
        objects:
          Secret/team-blue/ca: {}
        absent: [Secret/team-blue/registry-token]

    - name: deleting a CR revokes its copies and keeps the source
      delete: SharedSecret/ca
      expect:
        objects:
          Secret/platform/ca: {}
        absent: [Secret/team-red/ca, Secret/team-blue/ca]

    - name: deleting a source revokes its copies
      patch:
        Namespace/team-red: {metadata: {labels: {tier: apps}}}
      delete: Secret/platform/registry-token
      expect:
        status:
          SharedSecret/registry-token: {conditions: [{type: Ready, status: "False"}]}
        absent: [Secret/team-red/registry-token]
