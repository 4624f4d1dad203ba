apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: ingress-fan-in
spec:
  katalog: katalog.yaml
  cr: samples/shop.yaml
  expect:
    noErrors: true
    objects:
      Ingress/shop:
        spec:
          rules:
            - host: shop.example.com
              http:
                paths:
                  - {path: /cart, backend: {service: {name: cart, port: {number: 80}}}}
                  - {path: /search, backend: {service: {name: search, port: {number: 8080}}}}
  steps:
    - name: a Service of another namespace does not get in
      apply:
        apiVersion: v1
        kind: Service
        metadata: {name: admin, namespace: other, labels: {portal: shop}}
        spec: {ports: [{port: 80}]}
      expect:
        absent: [{resource: ingresses}]

    - name: a Service that loses its label loses its path
      patch:
        Service/cart: {metadata: {labels: {portal: null}}}
      expect:
        ops: [{verb: update, resource: ingresses, count: 1}]

    - name: with no Service left, the Ingress goes
      delete: Service/search
      expect:
        absent: [Ingress/shop]
