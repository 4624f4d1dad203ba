apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: uptime
spec:
  katalog: katalog.yaml
  inputs: {webhookUrl: "https://alerts.example.com/hook"}
  cr: samples/notifier.yaml
  steps:
    - name: a healthy endpoint emits no Event
      answer: {status: 200}
      apply:
        - apiVersion: v1
          kind: Namespace
          metadata: {name: web}
        - apiVersion: networking.k8s.io/v1
          kind: Ingress
          metadata:
            name: shop
            namespace: web
            annotations: {monitor.uptimehunt.io/enabled: "true"}
          spec:
            rules: [{host: shop.example.com}]
      expect:
        status:
          Check/shop-*: {state: Up}
        events: []

    - name: an outage is posted when it begins
      answer: {url: shop.example.com, status: 503}
      advance: 90s
      expect:
        status:
          Check/shop-*: {state: Down, outage: {error: "the status is 503, not 200"}}
        calls:
          - {method: POST, url: /hook, body: {reason: CheckDown}}

    - name: and not again, however long it lasts and whatever the error becomes
      answer: {url: shop.example.com, error: connection refused}
      advance: 3h
      expect:
        status:
          Check/shop-*: {state: Down, lastProbe: {error: connection refused, latencyMs: null}}
        events: []

    - name: its end is posted too
      answer: {url: shop.example.com, status: 200}
      advance: 1m
      expect:
        status:
          Check/shop-*: {state: Up, outage: null, incidents: [{error: "the status is 503, not 200"}]}
        calls:
          - {method: POST, url: /hook, body: {reason: CheckUp}}
