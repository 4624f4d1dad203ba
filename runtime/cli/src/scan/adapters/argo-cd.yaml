kind: Adapter
metadata: {name: Argo CD}
spec:
  kinds:
    - group: argoproj.io
      version: v1alpha1
      kind: Application
      plural: applications
      rules:
        - {state: healthy, when: [{field: status.health.status, equals: Healthy}]}
        - {state: progressing, when: [{field: status.health.status, equals: Progressing}]}
        - {state: suspended, when: [{field: status.health.status, equals: Suspended}]}
        - state: unhealthy
          when: [{field: status.health.status, in: "Degraded,Missing"}]
          reasonField: status.health.status
