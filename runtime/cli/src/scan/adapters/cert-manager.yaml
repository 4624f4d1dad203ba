kind: Adapter
metadata: {name: cert-manager}
spec:
  kinds:
    - group: cert-manager.io
      version: v1
      kind: Certificate
      plural: certificates
      rules:
        # Being issued is no outage, unless the old one has expired or an attempt has already failed.
        - state: progressing
          when:
            - {field: "$.status.conditions[?@.type == 'Ready'].status", equals: "False"}
            - {field: "$.status.conditions[?@.type == 'Issuing'].status", equals: "True"}
            - {field: "$.status.conditions[?@.type == 'Ready' && @.reason == 'Expired']", exists: false}
            - {field: status.failedIssuanceAttempts, exists: false}
      condition: Ready
    - {group: cert-manager.io, version: v1, kind: Issuer, plural: issuers, condition: Ready}
    - {group: cert-manager.io, version: v1, kind: ClusterIssuer, plural: clusterissuers, condition: Ready}
