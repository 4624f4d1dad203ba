apiVersion: example.orkestra.dev/v1
kind: Remedy
metadata: {name: import}
spec:
  target: nightly-import
  image: busybox:1.37
  command: [sh, -c, echo the lock is released]
