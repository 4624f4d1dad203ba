apiVersion: uptime.orkestra.dev/v1alpha1
kind: Check
metadata: {name: local}
spec:
  url: http://127.0.0.1:8000/
  interval: 5s
  # Nothing is requested until you say so.
  paused: true
