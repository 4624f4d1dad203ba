apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: tenant
spec:
  katalog: katalog.yaml
  cr: samples/payments.yaml
  expect:
    noErrors: true
    objects:
      Namespace/tenant-payments: {}
      Secret/tenant-payments/registry: {type: kubernetes.io/dockerconfigjson}
      RoleBinding/editors: {subjects: [{kind: Group, name: payments-developers}]}
    ops:
      - {verb: create, resource: rolebindings, count: 3}
    events:
      - {reason: Onboarded}
  steps:
    - name: a viewer who leaves loses access
      patch:
        Tenant/payments: {spec: {viewers: [auditors]}}
      expect:
        objects:
          RoleBinding/viewers-auditors: {}
        absent: [RoleBinding/viewers-support]

    - name: a deleted quota comes back
      delete: ResourceQuota/quota
      expect:
        ops:
          - {verb: create, resource: resourcequotas, name: quota, count: 1}
