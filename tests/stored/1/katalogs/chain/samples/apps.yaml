apiVersion: example.orkestra.dev/v1
kind: App
metadata: {name: shop}
spec: {image: "nginx:1.27", database: orders}
---
apiVersion: example.orkestra.dev/v1
kind: App
metadata: {name: billing}
spec: {image: "nginx:1.27", database: invoices}
