# The rules of templates/rbac.yaml, by where they are granted. A test keeps them in step with ../katalog.yaml.

# Always in the whole cluster, since these kinds have no namespace.
cluster:
  - {apiGroups: [guardian.illenium.net], resources: [alertchannels], verbs: [list, watch]}
  - {apiGroups: [guardian.illenium.net], resources: [alertchannels/status], verbs: [patch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
# In `namespaces`, or else in the whole cluster.
watched:
  - {apiGroups: [guardian.illenium.net], resources: [cronjobmonitors], verbs: [list, watch]}
  - {apiGroups: [guardian.illenium.net], resources: [cronjobmonitors/status], verbs: [patch]}
  - {apiGroups: [batch], resources: [cronjobs, jobs], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [list, create, patch]}
# In the same places, with `rbac.actions`.
actions:
  - {apiGroups: [batch], resources: [jobs], verbs: [create]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [get, patch]}
# In `default`, where Kubernetes keeps the Events about objects that have no namespace.
channelEvents:
  - {apiGroups: [events.k8s.io], resources: [events], verbs: [list, create, patch]}
# In `secretNamespaces`.
secrets:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
release:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}

# Joins Kubernetes' own `view`, `edit` and `admin`. Channels are left out, since they may hold credentials in `headers`.
view:
  - {apiGroups: [guardian.illenium.net], resources: [cronjobmonitors], verbs: [get, list, watch]}

# Roles for callers of the HTTP API. Each caller is shown only what they may also read with kubectl.
viewer:
  - {nonResourceURLs: [/cronjob-guardian/*], verbs: [get]}
  # It changes nothing.
  - {nonResourceURLs: [/cronjob-guardian/api/v1/patterns/test], verbs: [post]}
# Each action also needs the caller's own permission to do the same with kubectl.
operator:
  - {nonResourceURLs: [/cronjob-guardian/*], verbs: [get, post, delete]}
scraper:
  - {nonResourceURLs: [/metrics], verbs: [get]}
