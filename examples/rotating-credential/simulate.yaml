apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: rotating-credential
spec:
  katalog: katalog.yaml
  cr: samples/sessions.yaml
  steps:
    - name: the Pods have the first key
      ready: Deployment/sessions
      expect:
        events:
          - {reason: KeyInUse}

    - name: a young key is left alone
      advance: 20s
      expect:
        absent:
          - {resource: secrets}
          - {resource: deployments}

    - name: an old key is replaced, and the Pods roll
      advance: 15s
      expect:
        ops:
          - {verb: update, resource: secrets, name: sessions-key, count: 1}
          - {verb: update, resource: deployments, name: sessions, count: 1}
        events: []

    - name: they have the new key
      ready: Deployment/sessions
      expect:
        events:
          - {reason: KeyInUse}
