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
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: import
          image: busybox:1.37
          command: ["false"]
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
