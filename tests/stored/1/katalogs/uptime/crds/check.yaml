apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: checks.uptime.orkestra.dev
spec:
  group: uptime.orkestra.dev
  scope: Namespaced
  names: {kind: Check, plural: checks, singular: check}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: URL, type: string, jsonPath: .spec.url}
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Latency (ms), type: integer, jsonPath: .status.lastProbe.latencyMs}
        - {name: Probed, type: date, jsonPath: .status.lastProbe.time}
        - {name: Interval, type: string, jsonPath: .spec.interval, priority: 1}
        - {name: Project, type: string, jsonPath: .spec.project, priority: 1}
        - {name: Error, type: string, jsonPath: .status.lastProbe.error, priority: 1}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          description: A URL that is requested at an interval.
          required: [spec]
          properties:
            spec:
              type: object
              required: [url]
              properties:
                url:
                  type: string
                  maxLength: 4096
                  pattern: '^https?://[^/?#\s]+([/?]\S*)?$'
                method:
                  type: string
                  enum: [GET, HEAD, POST]
                  default: GET
                expectStatus:
                  type: array
                  description: The status codes that count as healthy.
                  minItems: 1
                  maxItems: 500
                  items: {type: integer, minimum: 100, maximum: 599}
                  default: [200]
                interval:
                  type: string
                  description: The time between two requests, such as 60s or 1h30m.
                  maxLength: 32
                  pattern: '^([0-9]{1,5}(s|m|h))+$'
                  default: 60s
                  x-kubernetes-validations:
                    - rule: duration(self) >= duration('1s') && duration(self) <= duration('24h')
                      message: must be between 1s and 24h
                displayName:
                  type: string
                project:
                  type: string
                icon:
                  type: string
                externalId:
                  type: string
                  description: Where a discovered Check comes from, as <uid of the Ingress>|<host>|<path>.
                paused:
                  type: boolean
                  description: Yours to set. Stops the requests for a while.
                  default: false
                ignored:
                  type: boolean
                  description: Yours to set. Stops the requests for good; discovery does not remove an ignored Check.
                  default: false
            status:
              type: object
              properties:
                state:
                  type: string
                  description: Unknown means that no request could be made; lastError says why.
                  enum: [Up, Down, Paused, Ignored, Unknown]
                lastProbe:
                  type: object
                  properties:
                    time: {type: string, format: date-time}
                    statusCode: {type: integer, description: Absent if there was no reply.}
                    latencyMs: {type: integer, description: The time to the reply's headers.}
                    error: {type: string}
                outage:
                  type: object
                  description: The outage that has not ended, with the error that began it.
                  properties:
                    start: {type: string, format: date-time}
                    error: {type: string}
                incidents:
                  type: array
                  description: The last ten outages that have ended, oldest first.
                  items:
                    type: object
                    properties:
                      start: {type: string, format: date-time}
                      end: {type: string, format: date-time}
                      error: {type: string}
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
