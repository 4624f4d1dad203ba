apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cronjobmonitors.guardian.illenium.net
spec:
  group: guardian.illenium.net
  names:
    kind: CronJobMonitor
    plural: cronjobmonitors
    singular: cronjobmonitor
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.summary.totalCronJobs
      name: CronJobs
      type: integer
    - jsonPath: .status.summary.healthy
      name: Healthy
      type: integer
    - jsonPath: .status.summary.warning
      name: Warning
      type: integer
    - jsonPath: .status.summary.critical
      name: Critical
      type: integer
    - jsonPath: .status.summary.activeAlerts
      name: Alerts
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Watches CronJobs, keeps their history and raises alerts.
        properties:
          spec:
            description: Which CronJobs to watch, what is expected of them, and whom to tell.
            properties:
              alerting:
                description: >-
                  Where alerts are sent. If absent, they show only in status, Events, metrics and
                  the page.
                nullable: true
                properties:
                  alertDelay:
                    description: How long an alert waits. One that is resolved in that time is never sent.
                    maxLength: 64
                    nullable: true
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                    type: string
                    x-kubernetes-validations:
                    - message: write it as in 90s, 15m or 1h30m; a day is 24h
                      rule: "!self.contains('d')"
                  channelRefs:
                    description: The AlertChannels that are notified.
                    items:
                      properties:
                        name:
                          description: That of an AlertChannel.
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          type: string
                        severities:
                          description: "The severities that this channel gets. Default: all."
                          items:
                            enum:
                            - info
                            - warning
                            - critical
                            type: string
                          type: array
                      required:
                      - name
                      type: object
                    type: array
                  enabled:
                    description: "Default: true."
                    nullable: true
                    type: boolean
                  includeContext:
                    description: What an alert about a failed Job carries.
                    properties:
                      events:
                        description: "Default: true."
                        type: boolean
                      includeInitContainerLogs:
                        description: "Default: false."
                        type: boolean
                      logContainerName:
                        description: "Default: the container that failed, else the first."
                        nullable: true
                        type: string
                      logLines:
                        description: "Default: 50."
                        format: uint32
                        maximum: 10000
                        minimum: 1
                        type: integer
                      logs:
                        description: "Default: true."
                        type: boolean
                      podStatus:
                        description: "Default: true."
                        type: boolean
                      suggestedFixes:
                        description: "Default: true."
                        type: boolean
                    type: object
                  severityOverrides:
                    description: Other severities than the usual ones.
                    properties:
                      deadManTriggered:
                        description: "Default: critical."
                        enum:
                        - critical
                        - warning
                        - null
                        nullable: true
                        type: string
                      durationRegression:
                        description: "Default: warning."
                        enum:
                        - critical
                        - warning
                        - null
                        nullable: true
                        type: string
                      jobFailed:
                        description: "Default: critical."
                        enum:
                        - critical
                        - warning
                        - null
                        nullable: true
                        type: string
                      missedSchedule:
                        description: "The dead-man's switch when no Job was even started. Default: as `deadManTriggered`."
                        enum:
                        - critical
                        - warning
                        - null
                        nullable: true
                        type: string
                      slaBreached:
                        description: "Default: warning."
                        enum:
                        - critical
                        - warning
                        - null
                        nullable: true
                        type: string
                    type: object
                  suggestedFixPatterns:
                    description: >-
                      Advice of your own for failures. One with the name of a built-in pattern
                      replaces it.
                    items:
                      properties:
                        match:
                          description: All that is given must match.
                          properties:
                            eventPattern:
                              description: A regular expression for any Event of the Job or its Pod.
                              nullable: true
                              type: string
                            exitCode:
                              description: The exit code of the container that failed.
                              format: int32
                              nullable: true
                              type: integer
                            exitCodeRange:
                              description: A range for it, with both ends.
                              nullable: true
                              properties:
                                max:
                                  description: The highest code.
                                  format: int32
                                  type: integer
                                min:
                                  description: The lowest code.
                                  format: int32
                                  type: integer
                              required:
                              - max
                              - min
                              type: object
                            logPattern:
                              description: A regular expression for the logs.
                              nullable: true
                              type: string
                            reason:
                              description: The whole reason, in any case.
                              nullable: true
                              type: string
                            reasonPattern:
                              description: A regular expression for the reason.
                              nullable: true
                              type: string
                          type: object
                        name:
                          description: That of a built-in pattern replaces it.
                          type: string
                        priority:
                          description: "Of those that match, the highest wins. The built-in ones have 5 to 100. Default: 0."
                          format: int32
                          type: integer
                        suggestion:
                          description: A Go template over `.Namespace`, `.Name`, `.JobName`, `.ExitCode` and `.Reason`.
                          type: string
                      required:
                      - match
                      - name
                      - suggestion
                      type: object
                    type: array
                  suppressDuplicatesFor:
                    description: "How long the same alert is not sent again. Default: the program's setting, 1h."
                    maxLength: 64
                    nullable: true
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                    type: string
                    x-kubernetes-validations:
                    - message: write it as in 90s, 15m or 1h30m; a day is 24h
                      rule: "!self.contains('d')"
                type: object
              dataRetention:
                description: How long history is kept, and what it holds.
                properties:
                  logRetentionDays:
                    description: "For how many days logs and Events are kept. Default: as long as their run."
                    format: uint32
                    maximum: 36500
                    minimum: 1
                    nullable: true
                    type: integer
                  maxLogSizeKB:
                    description: "How much of the end of a log is kept. Default: the program's setting, 100."
                    format: uint32
                    maximum: 4096
                    minimum: 1
                    nullable: true
                    type: integer
                  onCronJobDeletion:
                    description: "What becomes of the history when the CronJob is deleted. Default: retain."
                    enum:
                    - retain
                    - purge
                    - purge-after-days
                    type: string
                  onRecreation:
                    description: "What becomes of it when the CronJob is made anew under the same name. Default: retain."
                    enum:
                    - retain
                    - reset
                    type: string
                  purgeAfterDays:
                    description: For `purge-after-days`.
                    format: uint32
                    maximum: 36500
                    minimum: 0
                    nullable: true
                    type: integer
                  retentionDays:
                    description: "For how many days runs are kept. Default: the program's setting, 30."
                    format: uint32
                    maximum: 36500
                    minimum: 1
                    nullable: true
                    type: integer
                  storeEvents:
                    description: "Default: the program's setting, false."
                    nullable: true
                    type: boolean
                  storeLogs:
                    description: "Default: the program's setting, false."
                    nullable: true
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: purge-after-days needs purgeAfterDays
                  rule: "!has(self.onCronJobDeletion) || self.onCronJobDeletion != 'purge-after-days' || has(self.purgeAfterDays)"
              deadManSwitch:
                description: Alerts when a CronJob has not succeeded in time. Off if absent.
                nullable: true
                properties:
                  autoFromSchedule:
                    description: Takes the deadline from the CronJob's schedule.
                    nullable: true
                    properties:
                      buffer:
                        description: "How late a run may be. Default: 1h."
                        maxLength: 64
                        nullable: true
                        pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                        type: string
                        x-kubernetes-validations:
                        - message: write it as in 90s, 15m or 1h30m; a day is 24h
                          rule: "!self.contains('d')"
                      enabled:
                        description: "Default: true."
                        type: boolean
                      missedScheduleThreshold:
                        description: "How many firings must pass without a success. Default: 1."
                        format: uint32
                        maximum: 1000
                        minimum: 1
                        nullable: true
                        type: integer
                    type: object
                  enabled:
                    description: "Default: true."
                    type: boolean
                  maxTimeSinceLastSuccess:
                    description: The longest time without a success. It wins over `autoFromSchedule`.
                    maxLength: 64
                    nullable: true
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                    type: string
                    x-kubernetes-validations:
                    - message: write it as in 90s, 15m or 1h30m; a day is 24h
                      rule: "!self.contains('d')"
                type: object
              maintenanceWindows:
                description: Times in which no alert is raised. Runs are still recorded.
                items:
                  properties:
                    duration:
                      description: How long it lasts.
                      maxLength: 64
                      pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                      type: string
                      x-kubernetes-validations:
                      - message: write it as in 90s, 15m or 1h30m; a day is 24h
                        rule: "!self.contains('d')"
                    name:
                      description: For the reader.
                      type: string
                    schedule:
                      description: When the window starts, as a CronJob's schedule.
                      type: string
                    suppressAlerts:
                      description: "Default: true."
                      type: boolean
                    timezone:
                      description: "An IANA name. Default: UTC."
                      nullable: true
                      type: string
                  required:
                  - duration
                  - name
                  - schedule
                  type: object
                maxItems: 1000
                type: array
              selector:
                description: Which CronJobs. By default, all in the monitor's namespace.
                properties:
                  allNamespaces:
                    description: Look in every namespace. It wins over `namespaces`.
                    type: boolean
                  matchExpressions:
                    description: Requirements that must all hold.
                    items:
                      properties:
                        key:
                          description: The label.
                          type: string
                        operator:
                          description: What is asked of it.
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          description: For `In` and `NotIn`.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and Exists and DoesNotExist take none
                        rule: >-
                          (has(self.values) && size(self.values) > 0) == (self.operator in ['In',
                          'NotIn'])
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: Labels that must all be there.
                    type: object
                  matchNames:
                    description: The CronJob must also have one of these names.
                    items:
                      type: string
                    type: array
                  namespaceSelector:
                    description: Look in the namespaces that have these labels.
                    nullable: true
                    properties:
                      matchExpressions:
                        description: Requirements that must all hold.
                        items:
                          properties:
                            key:
                              description: The label.
                              type: string
                            operator:
                              description: What is asked of it.
                              enum:
                              - In
                              - NotIn
                              - Exists
                              - DoesNotExist
                              type: string
                            values:
                              description: For `In` and `NotIn`.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                          x-kubernetes-validations:
                          - message: In and NotIn need values, and Exists and DoesNotExist take none
                            rule: >-
                              (has(self.values) && size(self.values) > 0) == (self.operator in ['In',
                              'NotIn'])
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: Labels that must all be there.
                        type: object
                    type: object
                  namespaces:
                    description: Look in these namespaces. It wins over `namespaceSelector`.
                    items:
                      type: string
                    type: array
                type: object
              sla:
                description: Alerts on the success rate and on durations. Off if absent.
                nullable: true
                properties:
                  durationBaselineWindowDays:
                    description: "Over how many days the baseline is taken. Default: 14."
                    format: uint32
                    maximum: 36500
                    minimum: 1
                    type: integer
                  durationRegressionThreshold:
                    description: "By how many percent the last day's P95 may lie above the baseline's. Default: 50."
                    format: uint32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  enabled:
                    description: "Default: true."
                    type: boolean
                  maxDuration:
                    description: The longest that a run may take. A Job that is still running breaches it too.
                    maxLength: 64
                    nullable: true
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                    type: string
                    x-kubernetes-validations:
                    - message: write it as in 90s, 15m or 1h30m; a day is 24h
                      rule: "!self.contains('d')"
                  minSuccessRate:
                    description: "The lowest share of runs that must succeed, in percent. Default: 95."
                    format: double
                    maximum: 100
                    minimum: 0
                    type: number
                  windowDays:
                    description: "Over how many days the rate and the percentiles are taken. Default: 7."
                    format: uint32
                    maximum: 36500
                    minimum: 1
                    type: integer
                type: object
              suspendedHandling:
                description: What a suspended CronJob means.
                properties:
                  alertIfSuspendedFor:
                    description: Alerts when it has been suspended for this long.
                    maxLength: 64
                    nullable: true
                    pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                    type: string
                    x-kubernetes-validations:
                    - message: write it as in 90s, 15m or 1h30m; a day is 24h
                      rule: "!self.contains('d')"
                  pauseMonitoring:
                    description: "Whether the dead-man's switch and the SLA rest while the CronJob is suspended. Default: true."
                    type: boolean
                type: object
            type: object
          status:
            default:
              observedGeneration: -1
            nullable: true
            properties:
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
              cronJobs:
                description: The 500 that are worst off; the summary counts all.
                items:
                  properties:
                    activeAlerts:
                      items:
                        properties:
                          exitCode:
                            format: int32
                            nullable: true
                            type: integer
                          lastNotified:
                            description: When a channel last accepted it.
                            format: date-time
                            nullable: true
                            type: string
                          message:
                            type: string
                          reason:
                            nullable: true
                            type: string
                          severity:
                            enum:
                            - info
                            - warning
                            - critical
                            type: string
                          since:
                            format: date-time
                            type: string
                          suggestedFix:
                            nullable: true
                            type: string
                          type:
                            type: string
                        required:
                        - message
                        - severity
                        - since
                        - type
                        type: object
                      type: array
                    activeJobs:
                      items:
                        properties:
                          name:
                            type: string
                          podName:
                            nullable: true
                            type: string
                          podPhase:
                            nullable: true
                            type: string
                          ready:
                            description: Containers, as in `1/1`.
                            nullable: true
                            type: string
                          runningDuration:
                            maxLength: 64
                            nullable: true
                            pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                            type: string
                          startTime:
                            format: date-time
                            nullable: true
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                    lastFailedTime:
                      format: date-time
                      nullable: true
                      type: string
                    lastRunDuration:
                      maxLength: 64
                      nullable: true
                      pattern: ^(0|([0-9]+(\.[0-9]+)?(ns|us|µs|ms|s|m|h))+)$
                      type: string
                    lastSuccessfulTime:
                      format: date-time
                      nullable: true
                      type: string
                    metrics:
                      description: Over the SLA's window. Absent while that holds no run.
                      nullable: true
                      properties:
                        avgDurationSeconds:
                          format: double
                          nullable: true
                          type: number
                        failedRuns:
                          format: uint32
                          minimum: 0
                          type: integer
                        maxDurationSeconds:
                          format: double
                          nullable: true
                          type: number
                        p50DurationSeconds:
                          format: double
                          nullable: true
                          type: number
                        p95DurationSeconds:
                          format: double
                          nullable: true
                          type: number
                        p99DurationSeconds:
                          format: double
                          nullable: true
                          type: number
                        successRate:
                          format: double
                          type: number
                        successfulRuns:
                          format: uint32
                          minimum: 0
                          type: integer
                        totalRuns:
                          format: uint32
                          minimum: 0
                          type: integer
                      type: object
                    name:
                      type: string
                    namespace:
                      type: string
                    nextScheduledTime:
                      format: date-time
                      nullable: true
                      type: string
                    status:
                      description: The worst severity among its alerts.
                      enum:
                      - healthy
                      - warning
                      - critical
                      type: string
                    suspended:
                      type: boolean
                  required:
                  - name
                  - namespace
                  - status
                  type: object
                type: array
              lastError:
                description: Why the last reconcile failed.
                nullable: true
                type: string
              lastReconcileTime:
                description: When this status last changed.
                format: date-time
                nullable: true
                type: string
              observedGeneration:
                format: int64
                type: integer
              phase:
                enum:
                - Initializing
                - Active
                - Degraded
                - Error
                type: string
              summary:
                description: "`suspended` and `running` overlap the three counts of health."
                properties:
                  activeAlerts:
                    format: uint32
                    minimum: 0
                    type: integer
                  critical:
                    format: uint32
                    minimum: 0
                    type: integer
                  healthy:
                    format: uint32
                    minimum: 0
                    type: integer
                  running:
                    format: uint32
                    minimum: 0
                    type: integer
                  suspended:
                    format: uint32
                    minimum: 0
                    type: integer
                  totalCronJobs:
                    format: uint32
                    minimum: 0
                    type: integer
                  warning:
                    format: uint32
                    minimum: 0
                    type: integer
                type: object
            type: object
        required:
        - spec
        title: CronJobMonitor
        type: object
    served: true
    storage: true
    subresources:
      status: {}
