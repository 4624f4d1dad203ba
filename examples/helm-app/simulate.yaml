apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: helm-app
spec:
  katalog: katalog.yaml
  cr: samples/shop.yaml
  expect:
    objects:
      Deployment/shop-chart: {spec: {replicas: 3}}
      Service/shop-chart: {}
    absent: [HorizontalPodAutoscaler/shop-chart, Pod/shop-chart-test-connection]
  steps:
    - name: autoscaling adds an autoscaler, and keeps the replicas
      patch:
        HelmApp/shop: {spec: {autoscaling: {enabled: true}}}
      expect:
        noErrors: true
        objects:
          HorizontalPodAutoscaler/shop-chart: {spec: {maxReplicas: 10}}
          Deployment/shop-chart: {spec: {replicas: 3}}

    - name: turning it off prunes the autoscaler
      patch:
        HelmApp/shop: {spec: {autoscaling: {enabled: false}}}
      expect:
        absent: [HorizontalPodAutoscaler/shop-chart]
