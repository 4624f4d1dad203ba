apiVersion: example.orkestra.dev/v1
kind: Report
metadata: {name: monthly}
spec: {database: sales}
