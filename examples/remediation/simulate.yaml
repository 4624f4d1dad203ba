apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: remediation
spec:
  katalog: katalog.yaml
  inputs: {webhookUrl: "https://pager.example.com/bursts"}
  cr: samples/import.yaml
  steps:
    - name: a failure starts a Job
      answer: {url: /bursts, status: 204}
      apply:
        apiVersion: v1
        kind: Event
        metadata: {name: failure-1}
        type: Warning
        involvedObject: &job {apiVersion: batch/v1, kind: Job, name: nightly-import, namespace: default}
      ready: all
      advance: 4m
      expect:
        objects:
          Job/import-fix-*:
            spec: {template: {spec: {containers: [{image: "busybox:1.37"}]}}}
        calls: []

    - name: so does the second
      apply: {apiVersion: v1, kind: Event, metadata: {name: failure-2}, type: Warning, involvedObject: *job}
      ready: all
      advance: 4m
      expect:
        ops: [{verb: create, resource: jobs, count: 1}]
        calls: []

    - name: the third in ten minutes calls the webhook
      apply: {apiVersion: v1, kind: Event, metadata: {name: failure-3}, type: Warning, involvedObject: *job}
      ready: all
      advance: 4m
      expect:
        calls:
          - url: https://pager.example.com/bursts
            body: {text: Job nightly-import failed three times in ten minutes}
        status:
          Remedy/import: {recentFailures: 2}

    - name: the fourth belongs to the same burst
      apply: {apiVersion: v1, kind: Event, metadata: {name: failure-4}, type: Warning, involvedObject: *job}
      ready: all
      expect:
        ops: [{verb: create, resource: jobs, count: 1}]
        calls: []
        status:
          Remedy/import: {recentFailures: 3}

    - name: ten quiet minutes end the burst
      advance: 11m
      expect:
        status:
          Remedy/import: {recentFailures: 0, burstSince: ""}

    - name: the next burst finds the webhook down
      answer: {url: /bursts, status: 503}
      apply:
        - {apiVersion: v1, kind: Event, metadata: {name: failure-5}, type: Warning, involvedObject: *job}
        - {apiVersion: v1, kind: Event, metadata: {name: failure-6}, type: Warning, involvedObject: *job}
        - {apiVersion: v1, kind: Event, metadata: {name: failure-7}, type: Warning, involvedObject: *job}
      ready: all
      advance: 30m
      expect:
        ops: [{verb: create, resource: jobs, count: 3}]
        status:
          Remedy/import: {recentFailures: 0, burstSince: ""}

    - name: it is posted although it is over
      answer: {url: /bursts, status: 204}
      advance: 5m
      expect:
        calls: [{url: /bursts}]

    - name: once it has arrived, it is not sent again
      advance: 1h
      expect:
        calls: []
