# Built into the program, which also supplies the two CRD files and every reconciler.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: cronjob-guardian
spec:
  crds:
    monitor:
      crdFile: chart/files/cronjobmonitor.yaml
      operatorBox:
        reconcile: {default: false, workers: 2, timeout: 2m}
        emit:
          status: {conditions: false}

    channel:
      crdFile: chart/files/alertchannel.yaml
      operatorBox:
        reconcile: {default: false, timeout: 1m}
        emit:
          status: {conditions: false}
        runtime:
          rules:
            # For namespaceSelector. It is on this entry because only this kind is cluster-scoped.
            - {resources: [namespaces], verbs: [list, watch]}

    cronjob:
      apiTypes: {group: batch, version: v1, kind: CronJob}
      operatorBox:
        reconcile: {default: false, workers: 8, timeout: 2m, reads: [metadata.name]}
        runtime:
          rules:
            - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
            - {resources: [pods], verbs: [list, watch]}
            - {resources: [pods/log], verbs: [get]}
            - {resources: [events], verbs: [list]}
            # For the API's trigger, suspend and resume.
            - {apiGroups: [batch], resources: [jobs], verbs: [create]}
            - {apiGroups: [batch], resources: [cronjobs], verbs: [get, patch]}
        emit:
          # Nothing is written to a CronJob: `.status.events` is what the reconciler returns.
          events:
            JobFailed:
              type: Warning
              reason: JobFailed
              message: "{{ .status.events.JobFailed.message }}"
              occurredAt: "{{ .status.events.JobFailed.at }}"
            DeadManTriggered:
              type: Warning
              reason: DeadManTriggered
              message: "{{ .status.events.DeadManTriggered.message }}"
              occurredAt: "{{ .status.events.DeadManTriggered.at }}"
            SLABreached:
              type: Warning
              reason: SLABreached
              message: "{{ .status.events.SLABreached.message }}"
              occurredAt: "{{ .status.events.SLABreached.at }}"
            DurationRegression:
              type: Warning
              reason: DurationRegression
              message: "{{ .status.events.DurationRegression.message }}"
              occurredAt: "{{ .status.events.DurationRegression.at }}"
            SuspendedTooLong:
              type: Warning
              reason: SuspendedTooLong
              message: "{{ .status.events.SuspendedTooLong.message }}"
              occurredAt: "{{ .status.events.SuspendedTooLong.at }}"
            AlertResolved:
              type: Normal
              reason: AlertResolved
              message: "{{ .status.events.AlertResolved.message }}"
              occurredAt: "{{ .status.events.AlertResolved.at }}"
