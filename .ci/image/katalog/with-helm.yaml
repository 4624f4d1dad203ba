# Has a child only if Helm runs.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: {name: release}
spec:
  crds:
    release:
      apiTypes: {group: example.orkestra.dev, version: v1, kind: Release}
      schema:
        spec:
          greeting: string | required=true
      operatorBox:
        reconcile:
          onReconcile:
            helm:
              - {chart: ./chart, values: "{{ .spec }}"}
