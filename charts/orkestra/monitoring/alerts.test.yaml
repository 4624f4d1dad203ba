# promtool test rules alerts.test.yaml
rule_files: [alerts.yaml]
tests:
  - name: one replica is enough, and none is not
    interval: 1m
    input_series:
      - series: 'up{job="orkestra", instance="a"}'
        values: 0x30
      - series: 'up{job="orkestra", instance="b"}'
        values: 1x10 0x20
    alert_rule_test:
      - {eval_time: 10m, alertname: OrkestraDown, exp_alerts: []}
      - eval_time: 17m
        alertname: OrkestraDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of the runtime answers.
              description: CRs may not be reconciled. Check the Pods, and that Prometheus may get /metrics.
  - name: targets that vanish are down
    interval: 1m
    input_series:
      - series: 'up{job="orkestra", instance="a"}'
        values: 1x5 stale
    alert_rule_test:
      - {eval_time: 5m, alertname: OrkestraDown, exp_alerts: []}
      - eval_time: 12m
        alertname: OrkestraDown
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No replica of the runtime answers.
              description: CRs may not be reconciled. Check the Pods, and that Prometheus may get /metrics.
  - name: a failover is quiet, and another shard's leader does not count
    interval: 1m
    input_series:
      - series: 'orkestra_leader{job="orkestra", instance="a", lease="x"}'
        values: 1x4 0x20
      - series: 'orkestra_leader{job="orkestra", instance="b", lease="x"}'
        values: 0x5 1x4 0x10
      - series: 'orkestra_leader{job="orkestra", instance="c", lease="y"}'
        values: 1x25
    alert_rule_test:
      - {eval_time: 5m, alertname: OrkestraNoLeader, exp_alerts: []}
      - {eval_time: 9m, alertname: OrkestraNoLeader, exp_alerts: []}
      - eval_time: 14m
        alertname: OrkestraNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, lease: x}
            exp_annotations:
              summary: No replica holds the Lease x.
              description: Nothing is written. The log says why the Lease cannot be taken or renewed.
  - name: two processes, whichever notices the other, until the report ends
    interval: 1m
    input_series:
      - series: 'controller_duplicated{job="orkestra", instance="a", operator="app"}'
        values: 0x4 1x14 0x5
      - series: 'controller_duplicated{job="orkestra", instance="b", operator="app"}'
        values: 0x25
    alert_rule_test:
      - {eval_time: 4m, alertname: OrkestraOperatorDuplicated, exp_alerts: []}
      - eval_time: 8m
        alertname: OrkestraOperatorDuplicated
        exp_alerts:
          - exp_labels: {severity: warning, operator: app}
            exp_annotations:
              summary: Two processes run the operator app.
              description: >-
                Calls and Events may be doubled. Stop one of them, run both with --leader-elect and the same Lease,
                or give them selectors that do not overlap. The log names a CR that both reconcile.
      - {eval_time: 22m, alertname: OrkestraOperatorDuplicated, exp_alerts: []}
  - name: only a lasting failure
    interval: 1m
    input_series:
      - series: 'controller_failing_resource_count{job="orkestra", instance="a", operator="app"}'
        values: 1x9 0 2x20
      - series: 'controller_failing_resource_count{job="orkestra", instance="b", operator="app"}'
        values: 0x31
    alert_rule_test:
      - {eval_time: 20m, alertname: OrkestraResourcesFailing, exp_alerts: []}
      - eval_time: 27m
        alertname: OrkestraResourcesFailing
        exp_alerts:
          - exp_labels: {severity: warning, operator: app}
            exp_annotations:
              summary: The operator app fails on 2 of its CRs.
              description: Their status.lastError and their Events give the cause.
  - name: a short count is quiet, and deletions that go on waiting are not, until they are approved
    interval: 1m
    input_series:
      - series: 'controller_held_deletion_resources{job="orkestra", instance="a", operator="app"}'
        values: 3x2 0x6 200x9 0x5
      - series: 'controller_held_deletion_resources{job="orkestra", instance="b", operator="app"}'
        values: 0x25
    alert_rule_test:
      - {eval_time: 2m, alertname: OrkestraDeletionsHeld, exp_alerts: []}
      - {eval_time: 13m, alertname: OrkestraDeletionsHeld, exp_alerts: []}
      - eval_time: 16m
        alertname: OrkestraDeletionsHeld
        exp_alerts:
          - exp_labels: {severity: warning, operator: app}
            exp_annotations:
              summary: The operator app has deletions that wait for approval, for 200 of its CRs.
              description: >-
                A changed Katalog would delete or replace their objects. If that is a mistake, undo the change.
                Otherwise approve it as their Ready condition and /katalog/app say.
                If the count is not finished, that route also names the CRs that it waits for.
      - {eval_time: 21m, alertname: OrkestraDeletionsHeld, exp_alerts: []}
  - name: A rollout that is halted, and not one that is only slow
    interval: 1m
    input_series:
      - series: 'orkestra_rollout_resources{job="orkestra", operator="app", state="failed"}'
        values: 0x9 20x9 0x5
      - series: 'orkestra_rollout_resources{job="orkestra", operator="app", state="pending"}'
        values: 180x25
    alert_rule_test:
      - {eval_time: 9m, alertname: OrkestraRolloutHalted, exp_alerts: []}
      - eval_time: 16m
        alertname: OrkestraRolloutHalted
        exp_alerts:
          - exp_labels: {severity: warning, operator: app}
            exp_annotations:
              summary: The rollout of app is halted by 20 of its CRs.
              description: >-
                The CRs that it has not reached are not reconciled. Fix the Katalog, or go back to the old one.
                /katalog/app names the CRs that fail.
      - {eval_time: 22m, alertname: OrkestraRolloutHalted, exp_alerts: []}
  - name: Events that are set aside, until they are replayed
    interval: 1m
    input_series:
      - series: 'orkestra_events_set_aside{job="orkestra", instance="a", operator="app"}'
        values: 0x4 3x9 0x5
      - series: 'orkestra_events_set_aside{job="orkestra", instance="b", operator="app"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 3m, alertname: OrkestraEventsSetAside, exp_alerts: []}
      - eval_time: 13m
        alertname: OrkestraEventsSetAside
        exp_alerts:
          - exp_labels: {severity: warning, operator: app}
            exp_annotations:
              summary: The operator app has set aside 3 of its Events.
              description: >-
                They were not delivered, and are no longer tried. /katalog/app names the CRs, and their
                condition Undelivered gives the cause. Then annotate each with orkestra.orkspace.io/replay=all,
                or with orkestra.orkspace.io/dismiss=all.
      - {eval_time: 17m, alertname: OrkestraEventsSetAside, exp_alerts: []}
  - name: a gap, until it is dismissed
    interval: 1m
    input_series:
      - series: 'orkestra_events_gap_resources{job="orkestra", instance="a", operator="app"}'
        values: 0x4 2x9 0x5
      - series: 'orkestra_events_gap_resources{job="orkestra", instance="b", operator="app"}'
        values: 0x20
    alert_rule_test:
      - {eval_time: 3m, alertname: OrkestraEventsMissed, exp_alerts: []}
      - eval_time: 13m
        alertname: OrkestraEventsMissed
        exp_alerts:
          - exp_labels: {severity: warning, operator: app}
            exp_annotations:
              summary: The operator app may have missed Events, for 2 of its CRs.
              description: >-
                Events expired before they were read, and cannot be replayed. /katalog/app names the CRs.
                Check their subjects, then annotate each with orkestra.orkspace.io/dismiss=all.
      - {eval_time: 17m, alertname: OrkestraEventsMissed, exp_alerts: []}
  - name: an Event that stays pending, and not one that is merely slow
    interval: 1m
    input_series:
      - series: 'orkestra_events_oldest_pending_seconds{job="orkestra", instance="a", operator="app"}'
        values: 0+60x80 0x5
      - series: 'orkestra_events_oldest_pending_seconds{job="orkestra", instance="b", operator="app"}'
        values: 0x86
    alert_rule_test:
      - {eval_time: 60m, alertname: OrkestraEventsOverdue, exp_alerts: []}
      - eval_time: 70m
        alertname: OrkestraEventsOverdue
        exp_alerts:
          - exp_labels: {severity: warning, operator: app}
            exp_annotations:
              summary: An Event has been pending for over an hour in the operator app.
              description: >-
                A call keeps failing, or a Job does not finish. The Event is set aside when its retention ends.
      - {eval_time: 83m, alertname: OrkestraEventsOverdue, exp_alerts: []}
  - name: a stuck queue
    interval: 1m
    input_series:
      - series: 'controller_stalled{job="orkestra", instance="a", operator="app"}'
        values: 0x9 1x10
    alert_rule_test:
      - {eval_time: 12m, alertname: OrkestraQueueStuck, exp_alerts: []}
      - eval_time: 16m
        alertname: OrkestraQueueStuck
        exp_alerts:
          - exp_labels: {severity: critical, operator: app}
            exp_annotations:
              summary: Work waits for the operator app, and no worker makes progress.
              description: Look for a slow API server, or a reconciler that does not return.
  - name: a slow queue, and not a busy one
    interval: 1m
    input_series:
      - series: 'controller_queue_wait_seconds_count{job="orkestra", instance="a", operator="app"}'
        values: 0+100x50
      - series: 'controller_queue_wait_seconds_sum{job="orkestra", instance="a", operator="app"}'
        values: 0+100x20 8000+6000x29
    alert_rule_test:
      - {eval_time: 20m, alertname: OrkestraQueueSlow, exp_alerts: []}
      - eval_time: 45m
        alertname: OrkestraQueueSlow
        exp_alerts:
          - exp_labels: {severity: warning, operator: app}
            exp_annotations:
              summary: CRs of the operator app wait over 30 seconds for a worker.
              description: Raise its workers, or add a shard.
  - name: a start is quiet, and a stalled watch is not
    interval: 1m
    input_series:
      - series: 'orkestra_ready{job="orkestra", instance="a"}'
        values: 0x2 1x6 0x10
    alert_rule_test:
      - {eval_time: 2m, alertname: OrkestraWatchStalled, exp_alerts: []}
      - eval_time: 16m
        alertname: OrkestraWatchStalled
        exp_alerts:
          - exp_labels: {severity: warning, job: orkestra, instance: a}
            exp_annotations:
              summary: The caches of a are not current.
              description: A watch fails, or a kind is missing or forbidden. /readyz and the log name it.
  - name: watches that break, and not those of a quiet kind
    interval: 1m
    input_series:
      - series: 'orkestra_watch_restarts_total{job="orkestra", instance="a", kind="App", reason="expired"}'
        values: 0+1x60
      - series: 'orkestra_watch_restarts_total{job="orkestra", instance="a", kind="App", reason="silent"}'
        values: 0+1x60
      - series: 'orkestra_watch_restarts_total{job="orkestra", instance="a", kind="App", reason="failed"}'
        values: 0x30 1+1x29
    alert_rule_test:
      - {eval_time: 30m, alertname: OrkestraWatchesRestarting, exp_alerts: []}
      - eval_time: 58m
        alertname: OrkestraWatchesRestarting
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, kind: App}
            exp_annotations:
              summary: Watches of App keep breaking.
              description: Changes are seen late. Check what lies between the Pod and the API server.
  - name: webhooks that stay unregistered
    interval: 1m
    input_series:
      - series: 'orkestra_webhooks_failing{job="orkestra", instance="a"}'
        values: 1x1 0x2 1x9
    alert_rule_test:
      - {eval_time: 6m, alertname: OrkestraWebhooksFailing, exp_alerts: []}
      - eval_time: 12m
        alertname: OrkestraWebhooksFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The webhooks' certificate or registration cannot be kept current.
              description: The log says why. Until it is fixed, writes may go unchecked or be refused.
  - name: a refused reload, until it is fixed
    interval: 1m
    input_series:
      - series: 'orkestra_reload_failing{job="orkestra", instance="a"}'
        values: 1x9 0x5
    alert_rule_test:
      - eval_time: 6m
        alertname: OrkestraReloadRefused
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A changed Katalog was refused, and the one before it still runs.
              description: The log says why. Fix it before a Pod restarts, since that has only the changed one.
      - {eval_time: 11m, alertname: OrkestraReloadRefused, exp_alerts: []}
