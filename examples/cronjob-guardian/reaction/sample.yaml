apiVersion: example.orkestra.dev/v1
kind: Dataset
metadata:
  name: revenue
spec:
  producedBy: invoices
