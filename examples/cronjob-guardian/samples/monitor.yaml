# Watches the CronJobs of its own namespace that have this label.
apiVersion: guardian.illenium.net/v1alpha1
kind: CronJobMonitor
metadata:
  name: shop
spec:
  selector:
    matchLabels: {team: shop}
  deadManSwitch:
    # A run is missing if there is no success within the buffer of its scheduled time.
    autoFromSchedule: {enabled: true, buffer: 15s}
  sla:
    minSuccessRate: 95
  alerting:
    channelRefs:
      - name: on-call
