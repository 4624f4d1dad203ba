# Settings for `cronjob-guardian run --config samples/config.yaml`. docs/settings.md lists every key.
log-level: info
cluster-name: prod-eu
ignored-namespaces: [kube-system, kube-public, kube-node-lease, sandbox]
scheduler:
  dead-man-switch-interval: 30s
  prune-interval: 6h
history-retention:
  default-days: 14
  max-days: 365
rate-limits:
  max-alerts-per-minute: 20
storage:
  log-storage-enabled: true
  sqlite:
    path: guardian.db
