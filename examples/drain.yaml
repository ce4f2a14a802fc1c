# A snapshot for trying what-if: four nodes in three zones, Elasticsearch with one member in each zone, an API whose
# budget needs its only replica, a web tier, and a bare pod.
apiVersion: v1
kind: List
items:
  - &node
    apiVersion: v1
    kind: Node
    metadata: {name: worker-1, labels: {kubernetes.io/hostname: worker-1, topology.kubernetes.io/zone: a}}
    status: {allocatable: {cpu: "8", memory: 16Gi, pods: "110"}}
  - <<: *node
    metadata: {name: worker-2, labels: {kubernetes.io/hostname: worker-2, topology.kubernetes.io/zone: b}}
  - <<: *node
    metadata: {name: worker-3, labels: {kubernetes.io/hostname: worker-3, topology.kubernetes.io/zone: c}}
  - <<: *node
    metadata: {name: worker-4, labels: {kubernetes.io/hostname: worker-4, topology.kubernetes.io/zone: a}}

  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: es, namespace: db}
    spec:
      replicas: 3
      selector: {matchLabels: {app: es}}
      template:
        metadata: {labels: {app: es}}
        spec: &es
          containers: [{name: es, resources: {requests: {cpu: "2", memory: 8Gi}}}]
          affinity:
            podAntiAffinity:
              requiredDuringSchedulingIgnoredDuringExecution:
                - {labelSelector: {matchLabels: {app: es}}, topologyKey: topology.kubernetes.io/zone}
  - apiVersion: v1
    kind: Pod
    metadata: &es-pod
      name: es-0
      namespace: db
      labels: {app: es}
      ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: es, controller: true}]
    spec: {<<: *es, nodeName: worker-1}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *es-pod, name: es-1}, spec: {<<: *es, nodeName: worker-2}}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *es-pod, name: es-2}, spec: {<<: *es, nodeName: worker-3}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: api, namespace: shop}
    spec:
      replicas: 1
      selector: {matchLabels: {app: api}}
      template:
        metadata: {labels: {app: api}}
        spec: &api
          containers: [{name: api, resources: {requests: {cpu: 500m, memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      name: api-7d9f8-x2k4q
      namespace: shop
      labels: {app: api, pod-template-hash: 7d9f8}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9f8, controller: true}]
    spec: {<<: *api, nodeName: worker-2}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {name: api, namespace: shop}
    spec: {minAvailable: 1, selector: {matchLabels: {app: api}}}

  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec:
      replicas: 2
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: &web
          containers: [{name: web, resources: {requests: {cpu: "1", memory: 3Gi}}}]
          volumes: [{name: cache, emptyDir: {}}]
  - apiVersion: v1
    kind: Pod
    metadata: &web-pod
      name: web-5c6b7-m8p2z
      namespace: shop
      labels: {app: web, pod-template-hash: 5c6b7}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5c6b7, controller: true}]
    spec: {<<: *web, nodeName: worker-2}
  - {apiVersion: v1, kind: Pod, metadata: {<<: *web-pod, name: web-5c6b7-t4v9c}, spec: {<<: *web, nodeName: worker-4}}

  - apiVersion: v1
    kind: Pod
    metadata: {name: debug, namespace: shop}
    spec: {containers: [{name: shell}], nodeName: worker-4}
