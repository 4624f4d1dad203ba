apiVersion: orkestra.orkspace.io/v1
kind: Simulate
metadata:
  name: notifier
spec:
  katalog: katalog.yaml
  inputs: {webhookUrl: "https://chat.example.com/failures"}
  cr: samples/team.yaml
  expect:
    calls: []
  steps:
    - name: the webhook is down when a Job fails
      answer: {url: /failures, status: 503}
      apply:
        apiVersion: v1
        kind: Event
        metadata: {name: nightly-report.1}
        involvedObject: {apiVersion: batch/v1, kind: Job, name: nightly-report, namespace: default}
        type: Warning
        reason: DeadlineExceeded
        message: Job was active longer than specified deadline
      expect:
        status:
          Notifier/team: {lastError: "the call post failed: the status is 503"}

    - name: its Event expires
      delete: Event/nightly-report.1
      advance: 5m
      expect:
        status:
          Notifier/team: {lastError: "the call post failed: the status is 503"}

    - name: the post is tried again
      answer: {url: /failures, status: 204}
      advance: 5m
      expect:
        calls:
          - method: POST
            url: https://chat.example.com/failures
            body: {channel: "#platform-alerts", object: Job/nightly-report, reason: DeadlineExceeded}
        status:
          Notifier/team: {lastFailure: "nightly-report: DeadlineExceeded"}

    - name: once it has arrived, it is not sent again
      advance: 10m
      expect:
        calls: []
