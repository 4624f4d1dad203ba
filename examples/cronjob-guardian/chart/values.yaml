image:
  # Required. Build the target `cronjob-guardian` of the repository's Dockerfile.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# One leads, and all serve the page. More than one needs PostgreSQL or MySQL.
replicas: 1
# The namespaces to watch; empty for all. They must exist, since each gets a Role.
namespaces: []
# Where AlertChannels may keep their Secrets; empty for the release's namespace. They must exist too.
secretNamespaces: []

# The settings of docs/settings.md, except the keys that other values here set. A change replaces the Pods.
config:
  log-format: json

# For `config.storage.type` postgres or mysql.
database:
  # An existing Secret, and its key that holds the password.
  passwordSecret: {name: "", key: password}
  # An existing Secret whose `ca.crt` signed the server's certificate.
  caSecret: ""

# For SQLite. The claim stays when the release is uninstalled.
persistence:
  # Without it, the history and undelivered alerts are lost with the Pod.
  enabled: true
  existingClaim: ""
  size: 1Gi
  # By default, the cluster's. SQLite needs a block device, not NFS.
  storageClassName: ""

crds:
  # They are installed and upgraded with the release, and stay when it is uninstalled.
  install: true

rbac:
  create: true
  # Lets Guardian create Jobs and patch CronJobs, for the page's trigger, suspend and resume.
  actions: true
  # Subjects that may open the page and the API. Each is shown what its own permissions let it read.
  viewers: []
  # Subjects that may also act, within their own permissions on the CronJobs.
  operators: []
  # Subjects that may read /metrics.
  scrapers: []

serviceAccount:
  create: true
  # By default, the release's full name.
  name: ""
  annotations: {}

http:
  # Write "[::]" in an IPv6 cluster.
  address: 0.0.0.0
  port: 8080
  # Serve /metrics without a token.
  publicMetrics: false
  # A Secret with tls.crt and tls.key, and ca.crt for the ServiceMonitor. Without one, each Pod serves
  # HTTPS with a self-signed certificate, which the ServiceMonitor does not verify.
  tlsSecret: ""
  # Serve plain HTTP, where a mesh or a proxy encrypts the traffic. Callers' tokens are in that traffic.
  plain: false

# The timing of the probes.
startupProbe: {periodSeconds: 2, timeoutSeconds: 2, failureThreshold: 60}
livenessProbe: {periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 3}

# Memory grows with the number of CronJobs and Jobs; see docs/performance.md before you set a limit.
resources:
  requests: {cpu: 50m, memory: 128Mi}

# Made when there is more than one replica.
podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # The peers that may reach the HTTP port; empty for none. The kubelet's probes always pass.
  from: []
  # Egress rules; empty to leave egress open. Allow DNS, the API server, the database and the channels.
  egress: []

serviceMonitor:
  enabled: false
  labels: {}
  # Merged into the endpoint, as in {interval: 15s}. Credentials here replace the token that the chart makes.
  endpoint: {}

# Together they meet the `restricted` Pod security profile. The user is the image's, or the one that
# OpenShift assigns. Elsewhere than on OpenShift, `fsGroup` is 65532 unless it is set, so that a claim is writable.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

env: []
envFrom: []
volumes: []
volumeMounts: []
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
# By default, the replicas prefer different nodes.
topologySpreadConstraints: []
fullnameOverride: ""
