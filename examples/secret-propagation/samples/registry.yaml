apiVersion: example.orkestra.dev/v1
kind: SharedSecret
metadata:
  name: registry-token
spec:
  secret: registry-token
  namespaceSelector:
    matchLabels: {tier: apps}
