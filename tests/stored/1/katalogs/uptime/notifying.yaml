# Posts each CheckDown and CheckUp Event to a webhook, in order and at least once.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: notifying
# Inputs, not fields of the CR: whoever runs the operator decides where data goes.
inputs:
  - name: webhookUrl
    description: Where Events are posted, unless the Secret has a url.
    type: string
    default: ""
  - name: webhookSecret
    description: A Secret in the runtime's namespace, with a url, a bearer token or both. It need not exist.
    type: string
    default: uptime-webhook
notes:
  functions:
    - name: webhook
      expression: "{{ or (fromBase64 .cross.webhook.data.url) .inputs.webhookUrl }}"
    - name: isPosted
      params: [event]
      expression: '{{ eq $event.reason "CheckDown" "CheckUp" }}'
    - name: eventsToPost
      expression: |
        {{ range .events.check.pending }}
          {{ if isPosted . }} {{ yield . }} {{ end }}
        {{ end }}
    # The calls end at the first that fails.
    - name: lastTried
      expression: "{{ return (listGet eventsToPost (sub (len .external.post.results) 1)) }}"
spec:
  crds:
    notifying:
      crdFile: crds/notifier.yaml
      crFiles: [samples/notifier.yaml]
      admission:
        validation:
          rules:
            # Says so now, not at the first outage.
            - field: '{{ regexMatch webhook `^\s*(?i:https?)://\S` }}'
              equals: true
              link: webhook
              message: >-
                needs a URL that starts with http:// or https://, in the key url of the Secret
                {{ .ork.namespace }}/{{ .inputs.webhookSecret }} or else in the input webhookUrl
      operatorBox:
        runtime:
          # A host that is read from the cluster gets no credentials otherwise. No CR has a say in this one.
          allowedHosts: ["*"]
        observe:
          events:
            # One subscription for both reasons, so that they stay in order.
            check:
              regarding: {kind: Check}
          cross:
            - as: webhook
              apiVersion: v1
              kind: Secret
              selector: {name: "{{ .inputs.webhookSecret }}", namespace: "{{ .ork.namespace }}"}
        reconcile:
          onReconcile:
            external:
              # A failed post fails the pass, so its Event stays pending and is tried again.
              - name: post
                forEach: {field: .events.check.pending, as: event}
                when: [{field: "{{ isPosted .event }}", equals: true}]
                method: POST
                url: "{{ webhook }}"
                token: "{{ fromBase64 .cross.webhook.data.token }}"
                headers:
                  Idempotency-Key: "{{ .event.uid }}"
                body: |
                  {{ toJson (dict
                    "id" .event.uid
                    "cluster" .spec.cluster
                    "reason" .event.reason
                    "namespace" .event.regarding.namespace
                    "check" .event.regarding.name
                    "time" .event.time
                    "text" .event.message
                  ) }}
        emit:
          status:
            fields:
              - path: stuckAt
                value: "{{ lastTried.namespace }}/{{ lastTried.name }}"
                when: [{field: "{{ notEmpty .external.post.error }}", equals: true}]
                clearOnFalse: true
