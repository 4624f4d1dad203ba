apiVersion: example.orkestra.dev/v1
kind: Database
metadata: {name: orders}
spec: {version: "17"}
---
# The API server refuses this port. Make it 5432 and save, to see the chain recover.
apiVersion: example.orkestra.dev/v1
kind: Database
metadata: {name: invoices}
spec: {version: "17", port: 99999}
