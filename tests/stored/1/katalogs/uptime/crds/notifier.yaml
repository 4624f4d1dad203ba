apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notifiers.uptime.orkestra.dev
spec:
  group: uptime.orkestra.dev
  scope: Namespaced
  names: {kind: Notifier, plural: notifiers, singular: notifier}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Error, type: string, jsonPath: .status.lastError}
        - {name: Stuck at, type: string, jsonPath: .status.stuckAt}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: Turns posting on, and remembers how far it has got. One serves every namespace.
          required: [spec]
          properties:
            spec:
              type: object
              required: [cluster]
              properties:
                cluster: {type: string, description: Tells the webhook where a post comes from.}
            status:
              type: object
              properties:
                stuckAt: {type: string, description: The namespace and name of the Event whose post holds back the rest.}
                # The runtime writes these.
                observedEvents: {type: object, additionalProperties: {type: string}}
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
