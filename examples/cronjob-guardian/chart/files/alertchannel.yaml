apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: alertchannels.guardian.illenium.net
spec:
  group: guardian.illenium.net
  names:
    kind: AlertChannel
    plural: alertchannels
    singular: alertchannel
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.ready
      name: Ready
      type: boolean
    - jsonPath: .status.lastAlertTime
      name: Last Alert
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A destination for alerts, which any CronJobMonitor may name.
        properties:
          spec:
            description: Where alerts go. The block that `type` names must be there.
            properties:
              email:
                nullable: true
                properties:
                  bodyTemplate:
                    description: A Go template.
                    nullable: true
                    type: string
                  from:
                    type: string
                  smtpSecretRef:
                    description: A Secret with the keys `host`, `port` (default 587), `username` and `password`.
                    properties:
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - name
                    - namespace
                    type: object
                  subjectTemplate:
                    description: A Go template.
                    nullable: true
                    type: string
                  to:
                    items:
                      type: string
                    minItems: 1
                    type: array
                required:
                - from
                - smtpSecretRef
                - to
                type: object
              pagerduty:
                nullable: true
                properties:
                  routingKeySecretRef:
                    description: The routing key of an Events API v2 integration.
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - key
                    - name
                    - namespace
                    type: object
                  severity:
                    description: Replaces the alert's own severity.
                    enum:
                    - critical
                    - error
                    - warning
                    - info
                    - null
                    nullable: true
                    type: string
                required:
                - routingKeySecretRef
                type: object
              rateLimiting:
                description: A token bucket. What exceeds it waits.
                properties:
                  burstLimit:
                    description: "Default: 10."
                    format: uint32
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                  maxAlertsPerHour:
                    description: "Default: 100."
                    format: uint32
                    maximum: 1000000000
                    minimum: 1
                    type: integer
                type: object
              slack:
                nullable: true
                properties:
                  defaultChannel:
                    description: Only legacy webhooks honour it.
                    nullable: true
                    type: string
                  messageTemplate:
                    description: A Go template.
                    nullable: true
                    type: string
                  webhookSecretRef:
                    description: The URL of an incoming webhook.
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - key
                    - name
                    - namespace
                    type: object
                required:
                - webhookSecretRef
                type: object
              testOnSave:
                description: Sends a test alert once for each change of this spec.
                type: boolean
              type:
                enum:
                - slack
                - pagerduty
                - webhook
                - email
                type: string
              webhook:
                nullable: true
                properties:
                  headers:
                    additionalProperties:
                      type: string
                    type: object
                  method:
                    description: "Default: POST."
                    enum:
                    - POST
                    - PUT
                    type: string
                  payloadTemplate:
                    description: A Go template for the body.
                    nullable: true
                    type: string
                  urlSecretRef:
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - key
                    - name
                    - namespace
                    type: object
                required:
                - urlSecretRef
                type: object
            required:
            - type
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
              alertsFailedTotal:
                description: Attempts that failed.
                format: int64
                type: integer
              alertsSentTotal:
                format: int64
                type: integer
              conditions:
                items:
                  properties:
                    lastTransitionTime:
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  type: object
                type: array
              consecutiveFailures:
                format: uint32
                minimum: 0
                type: integer
              lastAlertTime:
                format: date-time
                nullable: true
                type: string
              lastError:
                description: Why the last reconcile failed.
                nullable: true
                type: string
              lastFailedError:
                nullable: true
                type: string
              lastFailedTime:
                format: date-time
                nullable: true
                type: string
              lastTestError:
                nullable: true
                type: string
              lastTestResult:
                description: "`success` or `failed`."
                nullable: true
                type: string
              lastTestTime:
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                format: int64
                type: integer
              ready:
                type: boolean
            type: object
        required:
        - spec
        title: AlertChannel
        type: object
    served: true
    storage: true
    subresources:
      status: {}
