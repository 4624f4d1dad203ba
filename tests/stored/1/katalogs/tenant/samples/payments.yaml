apiVersion: example.orkestra.dev/v1
kind: Tenant
metadata: {name: payments}
spec:
  size: small
  editors: payments-developers
  viewers: [auditors, support]
