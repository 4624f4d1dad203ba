apiVersion: uptime.orkestra.dev/v1alpha1
kind: Notifier
metadata: {name: webhook}
spec: {cluster: production}
