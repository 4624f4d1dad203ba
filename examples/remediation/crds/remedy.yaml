apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: remedies.example.orkestra.dev
spec:
  group: example.orkestra.dev
  scope: Namespaced
  names: {kind: Remedy, plural: remedies, singular: remedy}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Target, type: string, jsonPath: .spec.target}
        - {name: Recent failures, type: integer, jsonPath: .status.recentFailures}
        - {name: Burst since, type: string, jsonPath: .status.burstSince}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [target, image, command]
              properties:
                target: {type: string, description: A Job in this namespace. Each Warning about it is a failure.}
                image: {type: string}
                command:
                  description: Runs for each failure. It must be safe to run twice.
                  type: array
                  minItems: 1
                  items: {type: string}
            status:
              type: object
              properties:
                recentFailures: {type: integer, description: How many failures the last ten minutes had.}
                burstSince: {type: string, description: The time of the failure that began the current burst.}
                # The runtime writes these.
                emittedEvents: {type: object, additionalProperties: {type: string}}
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
