apiVersion: uptime.orkestra.dev/v1alpha1
kind: Account
metadata: {name: uptimehunt}
