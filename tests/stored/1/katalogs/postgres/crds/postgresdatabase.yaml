apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: postgresdatabases.example.orkestra.dev
spec:
  group: example.orkestra.dev
  scope: Namespaced
  names: {kind: PostgresDatabase, plural: postgresdatabases, singular: postgresdatabase}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Database, type: string, jsonPath: .status.database}
        - {name: Error, type: string, jsonPath: .status.lastError}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [connectionLimit]
              properties:
                connectionLimit: {type: integer, minimum: 0, maximum: 65535}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
