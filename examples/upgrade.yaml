# A snapshot for rehearsing a node upgrade: a pool of three full nodes, with Kafka, an API and a single replica for
# reports. Kafka and the API each have a PodDisruptionBudget.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: worker-1, labels: {kubernetes.io/hostname: worker-1, pool: main}}
    status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
  - <<: *node
    metadata: {name: worker-2, labels: {kubernetes.io/hostname: worker-2, pool: main}}
  - <<: *node
    metadata: {name: worker-3, labels: {kubernetes.io/hostname: worker-3, pool: main}}

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: kafka, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: kafka}}
      template:
        metadata: {labels: {app: kafka}}
        spec: &kafka
          containers: [{name: kafka, resources: {requests: {cpu: "2", memory: 6Gi}}}]
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {labelSelector: {matchLabels: {app: kafka}}, topologyKey: kubernetes.io/hostname}
  - apiVersion: v1
    kind: Pod
    metadata: &kafka-pod
      name: kafka-0
      namespace: shop
      labels: {app: kafka}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: kafka, controller: true}]
    spec: {<<: *kafka, nodeName: worker-1}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *kafka-pod, name: kafka-1}, spec: {<<: *kafka, nodeName: worker-2}}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *kafka-pod, name: kafka-2}, spec: {<<: *kafka, nodeName: worker-3}}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: kafka, namespace: shop}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: kafka}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api, namespace: shop}
    spec:
      replicas: 5
      selector: {matchLabels: {app: api}}
      template:
        metadata: {labels: {app: api}}
        spec: &api
          containers: [{name: api, resources: {requests: {cpu: "1", memory: 5Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: &api-pod
      name: api-7d9f8-b6w2n
      namespace: shop
      labels: {app: api, pod-template-hash: 7d9f8}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9f8, controller: true}]
    spec: {<<: *api, nodeName: worker-1}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *api-pod, name: api-7d9f8-h5r8c}, spec: {<<: *api, nodeName: worker-2}}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *api-pod, name: api-7d9f8-m8p2z}, spec: {<<: *api, nodeName: worker-2}}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *api-pod, name: api-7d9f8-t4v9c}, spec: {<<: *api, nodeName: worker-3}}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *api-pod, name: api-7d9f8-x2k4q}, spec: {<<: *api, nodeName: worker-3}}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: api, namespace: shop}
    spec: {maxUnavailable: 1, selector: {matchLabels: {app: api}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: reports, namespace: shop}
    spec:
      replicas: 1
      selector: {matchLabels: {app: reports}}
      template:
        metadata: {labels: {app: reports}}
        spec: &reports
          containers: [{name: reports, resources: {requests: {cpu: "1", memory: 4Gi}}}]
          volumes: [{name: scratch, emptyDir: {}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: reports-5c6b7-q7j3d
      namespace: shop
      labels: {app: reports, pod-template-hash: 5c6b7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: reports-5c6b7, controller: true}]
    spec: {<<: *reports, nodeName: worker-1}
