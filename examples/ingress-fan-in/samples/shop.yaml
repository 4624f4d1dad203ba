apiVersion: example.orkestra.dev/v1
kind: Portal
metadata: {name: shop}
spec: {host: shop.example.com}
---
apiVersion: v1
kind: Service
metadata: {name: search, labels: {portal: shop}}
spec: {ports: [{port: 8080}]}
---
apiVersion: v1
kind: Service
metadata: {name: cart, labels: {portal: shop}}
spec: {ports: [{port: 80}]}
