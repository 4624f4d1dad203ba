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
            # One subscription for each reason, since each shows only its latest Event.
            failed:
              reason: JobFailed  # orkestra:allow no-producer -- Guardian is another program
              reportingController: orkestra-runtime
              regarding: {kind: CronJob, name: "{{ .spec.producedBy }}"}
            missed:
              reason: DeadManTriggered  # orkestra:allow no-producer
              reportingController: orkestra-runtime
              regarding: {kind: CronJob, name: "{{ .spec.producedBy }}"}
            resolved:
              reason: AlertResolved  # orkestra:allow no-producer
              reportingController: orkestra-runtime
              regarding: {kind: CronJob, name: "{{ .spec.producedBy }}"}
        emit:
          status:
            fields:
              - path: lastRecovery
                value: "{{ .events.resolved.time }}"
                # Keeps the value after the Event has expired.
                when: [{field: .events.resolved, exists: true}]
          events:
            UpdateFailed:
              type: Warning
              reason: UpdateFailed
              message: "{{ .metadata.name }} may be stale: {{ .events.failed.message }}"
              occurredAt: "{{ .events.failed.firstTime }}"
            UpdateMissed:
              type: Warning
              reason: UpdateMissed
              message: "{{ .metadata.name }} may be stale: {{ .events.missed.message }}"
              occurredAt: "{{ .events.missed.firstTime }}"
