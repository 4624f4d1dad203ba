# One release of an unedited Helm chart for each CR. First run: helm create examples/helm-app/chart
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: {name: helm-app}
spec:
  crds:
    helmapp:
      apiTypes: {group: example.orkestra.dev, version: v1, kind: HelmApp}
      schema:
        spec:
          replicaCount: integer | minimum=0
          image: object
          autoscaling: object
      crFiles: [samples/shop.yaml]
      operatorBox:
        reconcile:
          onReconcile:
            helm:
              - {chart: ./chart, values: "{{ .spec }}"}
