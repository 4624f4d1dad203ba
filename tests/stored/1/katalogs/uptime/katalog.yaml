# Gives each Ingress its Checks, probes them, and posts outages to a webhook. Each file also runs alone.
apiVersion: orkestra.orkspace.io/v1
kind: Komposer
metadata:
  name: uptime
imports:
  files: [discovery.yaml, probing.yaml, notifying.yaml]
