kind: Adapter
metadata: {name: Longhorn}
spec:
  kinds:
    - group: longhorn.io
      version: v1beta2
      kind: Volume
      plural: volumes
      rules:
        - {state: healthy, when: [{field: status.robustness, equals: healthy}]}
        - state: unhealthy
          when: [{field: status.robustness, in: "degraded,faulted"}]
          reasonField: status.robustness
