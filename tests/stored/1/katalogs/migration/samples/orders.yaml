apiVersion: example.orkestra.dev/v1
kind: Release
metadata: {name: orders}
spec:
  image: nginxinc/nginx-unprivileged:1.27
  migration:
    command: [sh, -c, echo the schema is up to date]
    # With --dev no command runs. This makes the Job fail:
    # annotations: {orkestra.orkspace.io/dev: fail}
