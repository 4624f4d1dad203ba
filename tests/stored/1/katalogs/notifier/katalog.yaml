# Posts every Warning Event in a Notifier's namespace to a webhook, at least once each.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: notifier
inputs:
  # An input, not a field of the CR: whoever runs the operator decides where data goes.
  - name: webhookUrl
    description: Where failures are posted.
    type: string
    default: http://127.0.0.1:9797/failures
spec:
  crds:
    notifier:
      crdFile: crds/notifier.yaml
      crFiles: [samples/team.yaml, samples/late-job.yaml]
      operatorBox:
        observe:
          events:
            failure:
              type: Warning
              namespace: "{{ .metadata.namespace }}"
        reconcile:
          onReconcile:
            external:
              # `pending` is every match that no successful pass has handled. A failed post fails
              # the pass, so the Event stays pending and is tried again, after a restart too.
              - name: post
                forEach: {field: .events.failure.pending, as: failure}
                when:
                  # A webhook that was down need not be told that it was.
                  - {field: .failure.regarding.kind, notEquals: Notifier}
                url: "{{ .inputs.webhookUrl }}"
                method: POST
                headers:
                  Idempotency-Key: "{{ .failure.uid }}"
                # `toJson` escapes whatever the message holds.
                body: |
                  {{ toJson (dict
                    "channel" .spec.channel
                    "object" (printf "%s/%s" .failure.regarding.kind .failure.regarding.name)
                    "reason" .failure.reason
                    "text" .failure.message
                  ) }}
        emit:
          status:
            fields:
              - path: lastFailure
                value: "{{ .events.failure.regarding.name }}: {{ .events.failure.reason }}"
                when:
                  - {field: .events.failure, exists: true}
                  - {field: .events.failure.regarding.kind, notEquals: Notifier}
