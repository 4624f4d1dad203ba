kind: Adapter
metadata: {name: CloudNativePG}
spec:
  kinds:
    - group: postgresql.cnpg.io
      version: v1
      kind: Cluster
      plural: clusters
      rules:
        - state: suspended
          when:
            - &down {field: "$.status.conditions[?@.type == 'Ready'].status", equals: "False"}
          or:
            - {field: "$.status.conditions[?@.type == 'cnpg.io/hibernation'].status", equals: "True"}
            - {field: "$.metadata.annotations['cnpg.io/reconciliationLoop']", equals: disabled}
        # Planned work. A failover is not among it.
        - state: progressing
          when:
            - *down
            - field: status.phase
              in: >-
                Setting up primary, Creating a new replica, Switchover in progress,
                Upgrading cluster, Upgrading Postgres major version,
                Primary instance is being restarted in-place,
                Primary instance is being restarted without a switchover
      condition: Ready
