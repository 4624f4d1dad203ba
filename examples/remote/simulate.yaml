apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: remote
spec:
  katalog: katalog.yaml
  steps:
    # The answers stand in for reconciler.py, which does not run.
    - name: the reply becomes children and status
      answer:
        body:
          result: ok
          status: {addressesPerZone: "32768"}
          resources:
            - {type: configMap, fields: {name: office-north, data: {cidr: 10.20.0.0/17}}}
            - {type: configMap, fields: {name: office-south, data: {cidr: 10.20.128.0/17}}}
      apply: samples/office.yaml
      expect:
        calls:
          - {method: POST, body: {object: {spec: {cidr: 10.20.0.0/16}}}}
        objects:
          ConfigMap/office-south: {data: {cidr: 10.20.128.0/17}}
        events:
          - {reason: Ready, message: 2 zones have 32768 addresses each}

    - name: without the reconciler, no child changes
      answer: {error: connection refused}
      patch:
        Network/office: {spec: {zones: [north]}}
      expect:
        absent:
          - {resource: configmaps}
        events:
          - {type: Warning, reason: SyncFailed, message: connection refused}
