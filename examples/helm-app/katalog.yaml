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
              - chart: ./chart
                values:
                  replicaCount: "{{ .spec.replicaCount }}"
                  autoscaling: "{{ .spec.autoscaling }}"
                  # The chart's own image runs as root, which the `restricted` Pod security level forbids.
                  image: '{{ merge .spec.image (dict "repository" "nginxinc/nginx-unprivileged") }}'
                  service: {port: 8080}
                  podSecurityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
                  securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
