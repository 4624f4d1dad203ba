# Something to remedy: this Job fails, and Kubernetes records a Warning about it.
apiVersion: batch/v1
kind: Job
metadata:
  name: nightly-import
  annotations: {orkestra.orkspace.io/dev: fail}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - {name: import, image: "busybox:1.37", command: ["false"]}
