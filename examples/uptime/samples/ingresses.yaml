apiVersion: v1
kind: Namespace
metadata:
  name: production
  annotations:
    monitor.uptimehunt.io/enabled: "true"
    monitor.uptimehunt.io/interval: "5"
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  namespace: production
  annotations:
    monitor.uptimehunt.io/name: Shop
    monitor.uptimehunt.io/expect-status: /hook=403;200,204
spec:
  tls:
    - hosts: ["*.shop.example"]
  rules:
    - host: www.shop.example
      http:
        paths:
          - {path: /, pathType: Prefix, backend: &shop {service: {name: shop, port: {name: http}}}}
          - {path: /hook, pathType: Exact, backend: *shop}
          - {path: /files/*.pdf, pathType: ImplementationSpecific, backend: *shop}
