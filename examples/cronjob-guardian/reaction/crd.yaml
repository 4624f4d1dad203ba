apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: datasets.example.orkestra.dev
spec:
  group: example.orkestra.dev
  scope: Namespaced
  names: {kind: Dataset, plural: datasets, singular: dataset}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Produced by, type: string, jsonPath: .spec.producedBy}
        - {name: Last recovery, type: date, jsonPath: .status.lastRecovery}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [producedBy]
              properties:
                producedBy: {type: string, description: A CronJob of the same namespace.}
            status:
              type: object
              # For what the runtime writes.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                lastRecovery: {type: string, format: date-time}
