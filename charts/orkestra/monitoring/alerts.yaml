# For a scrape job named orkestra. The chart's PrometheusRule puts a release's own labels in its place.
groups:
  - name: orkestra
    rules:
      - alert: OrkestraDown
        expr: absent(up{job="orkestra"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the runtime answers.
          description: CRs may not be reconciled. Check the Pods, and that Prometheus may get /metrics.
      - alert: OrkestraNoLeader
        expr: max by (namespace, lease) (orkestra_leader{job="orkestra"}) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica holds the Lease {{ $labels.lease }}.
          description: Nothing is written. The log says why the Lease cannot be taken or renewed.
      - alert: OrkestraOperatorDuplicated
        expr: max by (namespace, crd, operator) (controller_duplicated{job="orkestra"}) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Two processes run the operator {{ $labels.operator }}.
          description: >-
            Calls and Events may be doubled. Stop one of them, run both with --leader-elect and the same Lease,
            or give them selectors that do not overlap. The log names a CR that both reconcile.
      - alert: OrkestraResourcesFailing
        expr: max by (namespace, crd, operator) (controller_failing_resource_count{job="orkestra"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The operator {{ $labels.operator }} fails on {{ $value }} of its CRs.
          description: Their status.lastError and their Events give the cause.
      - alert: OrkestraDeletionsHeld
        expr: max by (namespace, crd, operator) (controller_held_deletion_resources{job="orkestra"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The operator {{ $labels.operator }} has deletions that wait for approval, for {{ $value }} of its CRs.
          description: >-
            A changed Katalog would delete or replace their objects. If that is a mistake, undo the change.
            Otherwise approve it as their Ready condition and /katalog/{{ $labels.operator }} say.
            If the count is not finished, that route also names the CRs that it waits for.
      - alert: OrkestraRolloutHalted
        expr: max by (namespace, crd, operator) (orkestra_rollout_resources{job="orkestra", state="failed"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The rollout of {{ $labels.operator }} is halted by {{ $value }} of its CRs.
          description: >-
            The CRs that it has not reached are not reconciled. Fix the Katalog, or go back to the old one.
            /katalog/{{ $labels.operator }} names the CRs that fail.
      - alert: OrkestraEventsSetAside
        expr: max by (namespace, crd, operator) (orkestra_events_set_aside{job="orkestra"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The operator {{ $labels.operator }} has set aside {{ $value }} of its Events.
          description: >-
            They were not delivered, and are no longer tried. /katalog/{{ $labels.operator }} names the CRs, and their
            condition Undelivered gives the cause. Then annotate each with orkestra.orkspace.io/replay=all,
            or with orkestra.orkspace.io/dismiss=all.
      - alert: OrkestraEventsMissed
        expr: max by (namespace, crd, operator) (orkestra_events_gap_resources{job="orkestra"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The operator {{ $labels.operator }} may have missed Events, for {{ $value }} of its CRs.
          description: >-
            Events expired before they were read, and cannot be replayed. /katalog/{{ $labels.operator }} names the CRs.
            Check their subjects, then annotate each with orkestra.orkspace.io/dismiss=all.
      - alert: OrkestraEventsOverdue
        expr: max by (namespace, crd, operator) (orkestra_events_oldest_pending_seconds{job="orkestra"}) > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An Event has been pending for over an hour in the operator {{ $labels.operator }}.
          description: >-
            A call keeps failing, or a Job does not finish. The Event is set aside when its retention ends.
      - alert: OrkestraQueueStuck
        expr: max by (namespace, crd, operator) (controller_stalled{job="orkestra"}) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Work waits for the operator {{ $labels.operator }}, and no worker makes progress.
          description: Look for a slow API server, or a reconciler that does not return.
      - alert: OrkestraQueueSlow
        expr: >-
          sum by (namespace, crd, operator) (rate(controller_queue_wait_seconds_sum{job="orkestra"}[5m]))
          / sum by (namespace, crd, operator) (rate(controller_queue_wait_seconds_count{job="orkestra"}[5m])) > 30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: CRs of the operator {{ $labels.operator }} wait over 30 seconds for a worker.
          description: Raise its workers, or add a shard.
      - alert: OrkestraWatchStalled
        expr: orkestra_ready{job="orkestra"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The caches of {{ $labels.instance }} are not current.
          description: A watch fails, or a kind is missing or forbidden. /readyz and the log name it.
      - alert: OrkestraWatchesRestarting
        expr: >-
          sum by (namespace, instance, kind)
          (increase(orkestra_watch_restarts_total{job="orkestra", reason="failed"}[30m])) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Watches of {{ $labels.kind }} keep breaking.
          description: Changes are seen late. Check what lies between the Pod and the API server.
      - alert: OrkestraWebhooksFailing
        expr: max by (namespace) (orkestra_webhooks_failing{job="orkestra"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The webhooks' certificate or registration cannot be kept current.
          description: The log says why. Until it is fixed, writes may go unchecked or be refused.
      - alert: OrkestraReloadRefused
        expr: max by (namespace) (orkestra_reload_failing{job="orkestra"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A changed Katalog was refused, and the one before it still runs.
          description: The log says why. Fix it before a Pod restarts, since that has only the changed one.
