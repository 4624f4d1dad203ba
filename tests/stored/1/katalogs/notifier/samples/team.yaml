apiVersion: example.orkestra.dev/v1
kind: Notifier
metadata: {name: team}
spec: {channel: "#platform-alerts"}
