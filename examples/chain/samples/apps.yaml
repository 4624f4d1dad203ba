apiVersion: example.orkestra.dev/v1
kind: App
metadata: {name: shop}
spec: {image: "nginxinc/nginx-unprivileged:1.27", database: orders}
---
apiVersion: example.orkestra.dev/v1
kind: App
metadata: {name: billing}
spec: {image: "nginxinc/nginx-unprivileged:1.27", database: invoices}
