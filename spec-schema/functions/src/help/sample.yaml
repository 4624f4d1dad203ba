apiVersion: example.com/v1
kind: Website
metadata:
  name: shop
  namespace: prod
  uid: 5f1c9a7e
  resourceVersion: "8841"
  generation: 4
  creationTimestamp: "2026-03-04T09:00:00Z"
  labels: {team: web, shard: "7"}
  annotations: {example.com/weight: "20"}
spec:
  image: nginx:1.27
  version: v1.4.2
  replicas: 3
  public: true
  debug: false
  regions: [eu, us]
  env: {MODE: live, LOG: info}
  schedule: 15 2 * * 1-5
  resources: {requests: {cpu: 250m, memory: 512Mi}}
status:
  phase: Running
  observedGeneration: 3
  conditions: [{type: Ready, status: "False", reason: Waiting, message: 2 of 3 replicas are ready}]
children:
  deployment:
    metadata: {name: shop, generation: 2, ownerReferences: [{kind: Website, name: shop}]}
    spec:
      replicas: 3
      template:
        spec:
          containers: [{image: "nginx:1.27", env: [{name: LOG, value: info}], ports: [{containerPort: 80}]}]
          volumes: [{name: settings, configMap: {name: settings}}, {name: tls, secret: {secretName: shop-tls}}]
    status: {observedGeneration: 2, updatedReplicas: 3, readyReplicas: 2, availableReplicas: 2}
    _warnings: [{reason: Unhealthy, message: probe failed, count: 3}] # `enrich` adds the keys that start with `_`.
    _replicaSets:
      - metadata: {name: shop-5c8, annotations: {deployment.kubernetes.io/revision: "9"}}
      - metadata: {name: shop-9b1, annotations: {deployment.kubernetes.io/revision: "10"}}
  replicaset:
    _owner: {kind: Deployment, name: shop}
  pod:
    _node: {name: n1, zone: eu-1a, region: eu-1, instanceType: large}
  statefulset:
    status: {currentRevision: db-6d4, updateRevision: db-7f9}
    _pvcs: [{metadata: {name: data-db-0}}]
    _pods:
      - {name: db-0, ordinal: 0, ip: 10.244.0.7, node: n1, phase: Running, ready: true, restartCount: 0}
      - {name: db-1, ordinal: 1, ip: 10.244.1.3, node: n2, phase: Running, ready: false, restartCount: 4,
         containers: [{name: db, state: Waiting, reason: CrashLoopBackOff}]}
  job:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: shop-migrate}
    status: {succeeded: 1, failed: 1, conditions: [{type: Complete, status: "True"}]}
    _pods: [{name: shop-migrate-a, phase: Failed, exitCode: 1}, {name: shop-migrate-b, phase: Succeeded, exitCode: 0}]
  cronjob:
    spec: {schedule: 15 2 * * 1-5}
    status:
      active: [{name: shop-report-1}]
      lastScheduleTime: "2026-03-04T02:15:00Z"
      lastSuccessfulTime: "2026-03-03T02:16:10Z"
    _lastJob: {metadata: {name: shop-report-1}, status: {active: 1}}
    _lastSuccessfulJob: {metadata: {name: shop-report-0}}
  service:
    spec: {clusterIP: 10.96.0.7, ports: [{port: 80, nodePort: 30080}]}
    status: {loadBalancer: {ingress: [{ip: 203.0.113.9, hostname: lb.example.com}]}}
    _endpoints: [{ip: 10.244.0.5, port: 80, ready: true}, {ip: 10.244.1.8, port: 80, ready: false}]
    _backingPods: [{name: shop-a}, {name: shop-b}]
  endpointslice:
    endpoints: [{addresses: [10.244.0.5], conditions: {ready: true}}]
  ingress:
    spec:
      ingressClassName: nginx
      rules: [{host: example.com}, {host: www.example.com}]
      tls: [{hosts: [example.com]}]
    status: {loadBalancer: {ingress: [{ip: 203.0.113.10, hostname: edge.example.com}]}}
    _loadBalancerIPs: [203.0.113.10, edge.example.com]
    _tlsSecrets: [{metadata: {name: shop-tls}, type: kubernetes.io/tls}]
  pvc:
    spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
    status: {phase: Bound}
    _pv: {metadata: {annotations: {pv.kubernetes.io/provisioned-by: csi.example.com}}, spec: {volumeMode: Filesystem}}
    _storageClass: {provisioner: csi.example.com, reclaimPolicy: Delete}
  hpa:
    spec: {minReplicas: 2, maxReplicas: 10}
    status:
      currentReplicas: 3
      desiredReplicas: 5
      conditions: [{type: AbleToScale, status: "True"}, {type: ScalingActive, status: "True"}]
    _currentMetrics: [{type: Resource, name: cpu}]
    _scaleTarget: {apiVersion: apps/v1, kind: Deployment, name: shop}
  secret: {_placeholder: true, status: {}} # A child that does not exist.
cross:
  node:
    found: true
    spec: {taints: [{key: gpu}, {key: spot}]}
    status:
      allocatable: {cpu: 3920m, memory: 15Gi}
      conditions: [{type: Ready, status: "True"}, {type: DiskPressure, status: "False"}]
external:
  backlog:
    result: "120"
    raw:
      data:
        resultType: vector
        result:
          - {metric: {queue: mail}, value: [1700000000, "120"]}
          - {metric: {queue: print}, value: [1700000000, "7.5"]}
