apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: uptime-discovery
spec:
  katalog: ../discovery.yaml
  cr: ../samples/ingresses.yaml
  expect:
    objects:
      Check/www-shop-example-b08c5bf3:
        spec: {url: "https://www.shop.example/", expectStatus: [200, 204], interval: 5m, project: production}
      Check/www-shop-example-hook-b0ea8828:
        spec: {displayName: Shop (www.shop.example/hook), expectStatus: [403]}
    events:
      - {reason: EndpointSkipped, message: its path is a pattern}
  steps:
    - name: the Checks follow the Namespace
      patch:
        Namespace/production: {metadata: {annotations: {monitor.uptimehunt.io/interval: 30s}}}
      expect:
        objects:
          Check/www-shop-example-b08c5bf3: {spec: {interval: 30s}}

    - name: they outlive their Ingress
      delete: Ingress/shop
      expect:
        objects:
          Check/www-shop-example-b08c5bf3: {}

    - name: a new Ingress takes them over
      apply: ../samples/ingresses.yaml
      expect:
        ops:
          - {verb: update, resource: checks, name: www-shop-example-b08c5bf3}
        absent:
          - {verb: create, resource: checks}

    - name: with allow-removal, opting out removes them
      patch:
        Ingress/shop:
          metadata:
            annotations: {monitor.uptimehunt.io/allow-removal: "true", monitor.uptimehunt.io/enabled: "false"}
      expect:
        absent: [Check/www-shop-example-b08c5bf3, Check/www-shop-example-hook-b0ea8828]
