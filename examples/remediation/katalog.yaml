# Each failure of a Remedy's target starts a Job. Three failures in ten minutes call a webhook, once.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: remediation
inputs:
  - {name: webhookUrl, type: string, default: "http://127.0.0.1:9797/bursts"}
spec:
  crds:
    remedy:
      apiTypes: {group: example.orkestra.dev, version: v1, kind: Remedy}
      schema:
        spec:
          target: string | required=true description="A Job in this namespace. Each Warning about it is a failure."
          image: string | required=true
          command: '[]string | required=true minItems=1 description="Runs for each failure. It must be safe to run twice."'
        status:
          recentFailures: integer | description="How many failures the last ten minutes had."
          burstSince: string | description="The time of the failure that began the current burst."
        additionalPrinterColumns:
          - {name: Target, jsonPath: .spec.target}
          - {name: Recent failures, jsonPath: .status.recentFailures}
          - {name: Burst since, jsonPath: .status.burstSince}
          - {name: Message, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      crFiles: [samples/import.yaml, samples/failing-job.yaml]
      operatorBox:
        observe:
          events:
            failed:
              type: Warning
              regarding: {kind: Job, name: "{{ .spec.target }}"}
              window: 10m
            # The Remedy's own Event stays pending until it is posted, even after the burst is over.
            burst:
              reason: KeepsFailing
              regarding: {kind: Remedy, name: "{{ .metadata.name }}"}
        reconcile:
          onReconcile:
            jobs:
              - forEach: {field: .events.failed.pending, as: failure}
                name: "{{ truncateName .metadata.name 20 }}-fix-{{ .failure.id }}"
                image: "{{ .spec.image }}"
                command: "{{ .spec.command }}"
                activeDeadlineSeconds: 300
                securityContext: {profile: restricted}
                podSecurity: {profile: restricted} # A user for images that name none.
            external:
              - name: page
                forEach: {field: .events.burst.pending, as: burst}
                method: POST
                url: "{{ .inputs.webhookUrl }}"
                headers: {Idempotency-Key: "{{ .burst.id }}"}
                body: '{{ dict "text" .burst.message }}'
        emit:
          status:
            fields:
              - {path: recentFailures, value: "{{ len .events.failed.recent }}"}
              # A burst begins with the third failure, and keeps that time until the window is empty.
              - path: burstSince
                value: "{{ or .status.burstSince (index .events.failed.recent 2).firstTime }}"
                when: [{field: "{{ len .events.failed.recent }}", min: 3}]
              - {path: burstSince, value: "", when: [{field: "{{ len .events.failed.recent }}", equals: 0}]}
          events:
            KeepsFailing:
              type: Warning
              reason: KeepsFailing
              message: "Job {{ .spec.target }} failed three times in ten minutes"
              occurredAt: "{{ .status.burstSince }}"
