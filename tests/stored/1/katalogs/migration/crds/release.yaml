apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: releases.example.orkestra.dev
spec:
  group: example.orkestra.dev
  scope: Namespaced
  names: {kind: Release, plural: releases, singular: release}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Wanted, type: string, jsonPath: .spec.image}
        - {name: Serving, type: string, jsonPath: .status.serving}
        - {name: Message, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [image, migration]
              properties:
                image: {type: string}
                replicas: {type: integer, minimum: 0, default: 2}
                migration:
                  type: object
                  required: [command]
                  properties:
                    command:
                      description: Runs in the new image, before that image serves. It must be safe to run twice.
                      type: array
                      minItems: 1
                      items: {type: string}
                    annotations:
                      description: Annotations for the Job.
                      type: object
                      additionalProperties: {type: string}
            status:
              type: object
              properties:
                phase: {type: string}
                serving: {type: string, description: The last image that was fully rolled out.}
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
