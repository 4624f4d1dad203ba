# `orkestra generate values FILE…` prints the keys from here to `rbac`.

# The files that are run, as paths in `files`.
katalogs: []
# The text of each file, by its relative path. Helm does not render it.
files: {}
# Values for the Katalogs' `inputs`. They are stored in a ConfigMap, so keep credentials out.
inputs: {}
# Whether the Katalogs have charts. The Pods then get a /tmp, and their image must have `helm`.
runsHelm: false
# The namespaces to watch; empty for all. `rbac` must fit, so set it with `generate values --namespace`.
namespaces: []
crds:
  # They are installed and upgraded with the release, and stay when it is uninstalled.
  install: true
  manifests: []
webhooks:
  # Whether the Katalogs have webhooks, and the CRDs that they convert.
  enabled: false
  convertedCrds: []
  # The Pods' port for them. Their Service's is always 9443.
  port: 9443
  # A Secret that something else keeps, such as cert-manager, for the name <full name>-webhook.<namespace>.svc.
  # Without one, the runtime makes a certificate and rotates it.
  tlsSecret: ""
rbac:
  create: true
  # What the runtime needs everywhere, and by namespace. "(release)" stands for the release's namespace.
  clusterRules: []
  namespaceRules: {}
  # The ClusterRoles for checking and granting access to HTTP. Without them, only the probes and public
  # metrics answer in a release with `namespaces`, but it needs no right outside those.
  httpAccess: true
  # Subjects that may read /metrics and /katalog.
  readers: []

image:
  # Required. Build it from the Dockerfile, or name the image of a typed operator.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  # Wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
# Replaces the image's entry point. The arguments start with `run`.
command: []

# For each shard. One leads, and the others stand by. 0 stops every shard, whatever its own number.
replicas: 2
# A Deployment for each, which reconciles the CRs that its label selector matches:
#   - {name: a, selector: shard=a}
#   - {name: rest, selector: "shard notin (a)", replicas: 1}
shards: []
# What a change of `files` or `inputs` does: `rollout` replaces the Pods, `reload` keeps them.
onChange: rollout

log:
  format: json
  level: info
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

# Memory grows with the number of CRs and children, so measure before you set a limit.
resources:
  requests: {cpu: 50m, memory: 64Mi}

serviceAccount:
  create: true
  # By default, the release's full name.
  name: ""
  annotations: {}

# Made for each shard that has more than one replica.
podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # The peers that may reach the HTTP port; empty for none. The kubelet's probes always pass.
  from: []
  # The peers that may reach the webhooks; empty for all, since the API server's address differs by cluster.
  webhookFrom: []
  # Egress rules; empty to leave egress open. Allow DNS, the API server, and what the Katalogs call.
  egress: []

serviceMonitor:
  enabled: false
  labels: {}
  # Laid over the endpoint, as in {interval: 15s}. Credentials here replace the token that the chart makes.
  endpoint: {}
# The alerts of monitoring/alerts.yaml. They select the labels that the ServiceMonitor sets.
prometheusRule:
  enabled: false
  labels: {}
# A ConfigMap with monitoring/dashboard.json, for Grafana's sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}

# Together they meet the `restricted` Pod security profile. The user is the image's, or the one that
# OpenShift assigns.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

extraArgs: []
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
# By default, a shard's replicas prefer different nodes.
topologySpreadConstraints: []
nameOverride: ""
fullnameOverride: ""
