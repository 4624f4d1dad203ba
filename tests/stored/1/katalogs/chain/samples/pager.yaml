apiVersion: example.orkestra.dev/v1
kind: Pager
metadata: {name: on-call}
spec: {team: platform}
