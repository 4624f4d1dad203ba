# The Secret must be in one of Guardian's `secret-namespaces`. The demo puts its own receiver's URL here.
apiVersion: v1
kind: Secret
metadata:
  name: on-call
  namespace: default
stringData:
  url: http://127.0.0.1:9797/alerts
---
apiVersion: guardian.illenium.net/v1alpha1
kind: AlertChannel
metadata:
  name: on-call
spec:
  type: webhook
  webhook:
    urlSecretRef: {name: on-call, namespace: default, key: url}
