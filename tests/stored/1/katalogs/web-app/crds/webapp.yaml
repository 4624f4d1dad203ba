apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webapps.example.orkestra.dev
spec:
  group: example.orkestra.dev
  scope: Namespaced
  names: {kind: WebApp, plural: webapps, singular: webapp}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: URL, type: string, jsonPath: .status.url}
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
                port: {type: integer, minimum: 1, maximum: 65535, default: 8080}
                replicas: {type: integer, minimum: 0, default: 2}
                host: {type: string, description: The public host name. Without it there is no Ingress.}
                database:
                  type: object
                  default: {}
                  properties:
                    version: {type: string, default: "17", description: The tag of the postgres image.}
                    storage:
                      type: string
                      default: 10Gi
                      x-kubernetes-validations:
                        - {rule: self == oldSelf, message: "a StatefulSet's storage cannot be changed"}
            status:
              type: object
              properties:
                phase: {type: string}
                url: {type: string}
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
