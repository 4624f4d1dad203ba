apiVersion: v1
kind: Namespace
metadata: {name: platform}
---
apiVersion: v1
kind: Secret
metadata: {name: registry-token, namespace: platform}
stringData: {token: first-token}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-blue, labels: {tier: apps}}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-red}
