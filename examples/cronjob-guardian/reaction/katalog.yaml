# Tells the users of a Dataset when the CronJob that produces it fails or misses a run.
# It knows Guardian only by the Events that Guardian writes about CronJobs.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: reaction
spec:
  crds:
    dataset:
      crdFile: crd.yaml
      crFiles: [sample.yaml]
      operatorBox:
        observe:
          events:
            # Every alert is a Warning, whose reason is the alert's type.
            trouble:  # orkestra:allow no-producer -- Guardian is another program
              type: Warning
              reportingController: orkestra-runtime
              regarding: {kind: CronJob, name: "{{ .spec.producedBy }}"}
            recovery:
              reason: AlertResolved  # orkestra:allow no-producer
              reportingController: orkestra-runtime
              regarding: {kind: CronJob, name: "{{ .spec.producedBy }}"}
        emit:
          status:
            # Each `when` keeps the value after the Event has expired.
            fields:
              - path: lastTrouble
                value: "{{ .events.trouble.reason }}"
                when: [{field: .events.trouble, exists: true}]
              - path: lastRecovery
                value: "{{ .events.recovery.time }}"
                when: [{field: .events.recovery, exists: true}]
          events:
            MayBeStale:
              type: Warning
              reason: MayBeStale
              message: "{{ .spec.producedBy }}: {{ .events.trouble.message }}"
              occurredAt: "{{ .events.trouble.time }}"
              when: [{field: .events.trouble.reason, in: "JobFailed,DeadManTriggered"}]
