apiVersion: example.orkestra.dev/v1
kind: HelmApp
metadata: {name: shop}
spec:
  replicaCount: 3
  image: {tag: "1.27"}
  autoscaling: {enabled: false, minReplicas: 2, maxReplicas: 10}
