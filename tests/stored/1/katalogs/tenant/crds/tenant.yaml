apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenants.example.orkestra.dev
spec:
  group: example.orkestra.dev
  scope: Cluster
  names: {kind: Tenant, plural: tenants, singular: tenant}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Namespace, type: string, jsonPath: .status.namespace}
        - {name: Size, type: string, jsonPath: .spec.size}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [editors]
              properties:
                size: {type: string, enum: [small, medium, large], default: small}
                editors: {type: string, minLength: 1, description: The group that may deploy in the Namespace.}
                viewers:
                  description: Groups that may only look.
                  type: array
                  x-kubernetes-list-type: set
                  items: {type: string, minLength: 1}
            status:
              type: object
              properties:
                namespace: {type: string}
                # The runtime writes these.
                lastError: {type: string}
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
