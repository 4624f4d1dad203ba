# Three CronJobs, with short schedules so that there is soon something to see.
# No container runs on a local control plane; there, the annotation `orkestra.orkspace.io/dev` decides how a Pod ends.

# Succeeds.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: backup
  labels: {team: shop}
spec:
  schedule: "* * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: main
              image: busybox:1.37
              command: [echo, saved]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
# Fails.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: invoices
  labels: {team: shop}
spec:
  schedule: "* * * * *"
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        metadata:
          annotations: {orkestra.orkspace.io/dev: fail}
        spec:
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: main
              image: busybox:1.37
              command: ["false"]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
# Goes missing: its first run hangs, so Kubernetes starts no other, and nothing ever fails.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: stock-sync
  labels: {team: shop}
spec:
  # Short, so that a run is soon missed. Kubernetes would start only one Job a minute for it.
  schedule: "@every 10s"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          annotations: {orkestra.orkspace.io/dev: skip}
        spec:
          restartPolicy: Never
          securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
          containers:
            - name: main
              image: busybox:1.37
              command: [sleep, "86400"]
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
