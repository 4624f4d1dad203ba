apiVersion: example.orkestra.dev/v1
kind: Network
metadata: {name: office}
spec:
  cidr: 10.20.0.0/16
  zones: [north, south, east]
