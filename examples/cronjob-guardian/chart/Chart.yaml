apiVersion: v2
name: cronjob-guardian
description: Monitoring, SLAs and alerts for Kubernetes CronJobs.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.29.0-0"
keywords: [cronjob, monitoring, alerting]
annotations:
  artifacthub.io/license: MIT OR Apache-2.0
