apiVersion: example.orkestra.dev/v1
kind: WebApp
metadata: {name: blog}
spec:
  image: nginxinc/nginx-unprivileged:1.27
  database: {storage: 5Gi}
