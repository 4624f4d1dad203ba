# Something to report: this Job misses its deadline, and Kubernetes emits a Warning about it.
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly-report
  annotations: {orkestra.orkspace.io/dev: skip}
spec:
  activeDeadlineSeconds: 2
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: report, image: "busybox:1.37", command: [sleep, "60"]}
