kind: Adapter
metadata: {name: Flux}
spec:
  kinds:
    - group: kustomize.toolkit.fluxcd.io
      version: v1
      kind: Kustomization
      plural: kustomizations
      rules: &parked
        - {state: suspended, when: [{field: spec.suspend, operator: typeBool, equals: "true"}]}
      condition: Ready
    - group: helm.toolkit.fluxcd.io
      version: v2
      kind: HelmRelease
      plural: helmreleases
      rules: *parked
      condition: Ready
