kind: Adapter
metadata: {name: Prometheus operator}
spec:
  kinds:
    - {group: monitoring.coreos.com, version: v1, kind: Prometheus, plural: prometheuses, condition: Available}
    - {group: monitoring.coreos.com, version: v1, kind: ServiceMonitor, plural: servicemonitors}
