apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tokenservices.example.orkestra.dev
spec:
  group: example.orkestra.dev
  scope: Namespaced
  names: {kind: TokenService, plural: tokenservices, singular: tokenservice}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Every, type: string, jsonPath: .spec.rotateAfter}
        - {name: Rotated, type: date, jsonPath: .status.rotatedAt}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string}
                rotateAfter:
                  description: How long a signing key lives, such as 12h or 30d.
                  type: string
                  pattern: "^[1-9][0-9]*[smhd]$"
                  default: 30d
            status:
              type: object
              properties:
                secret: {type: string}
                rotatedAt: {type: string, format: date-time}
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
