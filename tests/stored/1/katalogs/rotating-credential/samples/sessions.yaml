apiVersion: example.orkestra.dev/v1
kind: TokenService
metadata: {name: sessions}
spec:
  image: nginxinc/nginx-unprivileged:1.27
  # Short enough to watch. The default is 30d.
  rotateAfter: 30s
