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
            # For namespaceSelector. It stands here because only this kind is cluster-scoped.
            - {resources: [namespaces], verbs: [list, watch]}

    job:
      apiTypes: {group: batch, version: v1, kind: Job}
      operatorBox:
        reconcile: {default: false, workers: 4, timeout: 2m, reads: [metadata.name]}
        runtime:
          rules:
            - {resources: [pods], verbs: [list, watch]}
            - {resources: [pods/log], verbs: [get]}
            - {resources: [events], verbs: [list]}
            # For the API's trigger, suspend and resume.
            - {apiGroups: [batch], resources: [jobs], verbs: [create]}
            - {apiGroups: [batch], resources: [cronjobs], verbs: [get, patch]}

    cronjob:
      apiTypes: {group: batch, version: v1, kind: CronJob}
      operatorBox:
        reconcile: {default: false, workers: 4, timeout: 2m, reads: [metadata.name]}
        emit:
          # Nothing is written to a CronJob: `.status.news` is what the reconciler returns.
          events:
            JobFailed:
              type: Warning
              reason: JobFailed
              message: "{{ .status.news.JobFailed.message }}"
              occurredAt: "{{ .status.news.JobFailed.at }}"
            DeadManTriggered:
              type: Warning
              reason: DeadManTriggered
              message: "{{ .status.news.DeadManTriggered.message }}"
              occurredAt: "{{ .status.news.DeadManTriggered.at }}"
            SLABreached:
              type: Warning
              reason: SLABreached
              message: "{{ .status.news.SLABreached.message }}"
              occurredAt: "{{ .status.news.SLABreached.at }}"
            DurationRegression:
              type: Warning
              reason: DurationRegression
              message: "{{ .status.news.DurationRegression.message }}"
              occurredAt: "{{ .status.news.DurationRegression.at }}"
            SuspendedTooLong:
              type: Warning
              reason: SuspendedTooLong
              message: "{{ .status.news.SuspendedTooLong.message }}"
              occurredAt: "{{ .status.news.SuspendedTooLong.at }}"
            AlertResolved:
              type: Normal
              reason: AlertResolved
              message: "{{ .status.news.AlertResolved.message }}"
              occurredAt: "{{ .status.news.AlertResolved.at }}"
