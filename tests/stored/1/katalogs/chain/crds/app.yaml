apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: apps.example.orkestra.dev
spec:
  group: example.orkestra.dev
  scope: Namespaced
  names: {kind: App, plural: apps, singular: app}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Database, type: string, jsonPath: .status.database}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, database]
              properties:
                image: {type: string}
                database: {type: string, description: The name of a Database in the same namespace.}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
