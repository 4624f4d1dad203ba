apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: migration
spec:
  katalog: katalog.yaml
  cr: samples/orders.yaml
  expect:
    absent: [Deployment/orders]
    status:
      Release/orders: {phase: Migrating}
  steps:
    # `*` means the newest Job.
    - name: the app starts once the migration has succeeded
      ready: [Job/orders-migrate-*, Deployment/orders]
      expect:
        status:
          Release/orders: {phase: Serving}
        events:
          - {reason: Released}

    - name: after a failed migration the old image keeps serving
      patch:
        Release/orders: {spec: {image: "nginxinc/nginx-unprivileged:1.28"}}
      fail: Job/orders-migrate-*
      expect:
        status:
          Release/orders: {phase: Failed, serving: "nginxinc/nginx-unprivileged:1.27"}
        absent:
          - {resource: deployments}
        events:
          - {type: Warning, reason: ReleaseFailed}

    - name: deleting the Job tries again
      delete: Job/orders-migrate-*
      ready: all
      expect:
        objects:
          Deployment/orders:
            spec: {template: {spec: {containers: [{image: "nginxinc/nginx-unprivileged:1.28"}]}}}
        status:
          Release/orders: {phase: Serving}
