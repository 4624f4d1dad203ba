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
    status: {observedGeneration: 2, updatedReplicas: 3, readyReplicas: 2, availableReplicas: 2}
  statefulset:
    status: {currentRevision: db-6d4, updateRevision: db-7f9}
  job:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: shop-migrate}
    status: {succeeded: 1, failed: 1, conditions: [{type: Complete, status: "True"}]}
  cronjob:
    spec: {schedule: 15 2 * * 1-5}
    status:
      active: [{name: shop-report-1}]
      lastScheduleTime: "2026-03-04T02:15:00Z"
      lastSuccessfulTime: "2026-03-03T02:16:10Z"
  service:
    spec: {clusterIP: 10.96.0.7, ports: [{port: 80, nodePort: 30080}]}
    status: {loadBalancer: {ingress: [{ip: 203.0.113.9, hostname: lb.example.com}]}}
  endpointslice:
    endpoints: [{addresses: [10.244.0.5], conditions: {ready: true}}]
  ingress:
    spec:
      ingressClassName: nginx
      rules: [{host: example.com}, {host: www.example.com}]
      tls: [{hosts: [example.com]}]
    status: {loadBalancer: {ingress: [{ip: 203.0.113.10, hostname: edge.example.com}]}}
  pvc:
    spec: {storageClassName: fast, accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
    status: {phase: Bound}
  hpa:
    spec: {minReplicas: 2, maxReplicas: 10}
    status:
      currentReplicas: 3
      desiredReplicas: 5
      conditions: [{type: AbleToScale, status: "True"}, {type: ScalingActive, status: "True"}]
  secret: {_placeholder: true, status: {}} # A child that does not exist.
cross:
  node:
    found: true
    spec: {taints: [{key: gpu}, {key: spot}]}
    status:
      allocatable: {cpu: 3920m, memory: 15Gi}
      conditions: [{type: Ready, status: "True"}, {type: DiskPressure, status: "False"}]
