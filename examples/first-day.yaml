# A cluster before Plimsoll enforces. Two workloads have its label, and no injection yet.
apiVersion: v1
kind: Node
metadata: {name: worker-1, labels: {kubernetes.io/hostname: worker-1}}
status: {allocatable: {cpu: "4", memory: 16Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-2, labels: {kubernetes.io/hostname: worker-2}}
status: {allocatable: {cpu: "4", memory: 16Gi}}
---
apiVersion: v1
kind: Node
metadata: {name: worker-3, labels: {kubernetes.io/hostname: worker-3}}
status: {allocatable: {cpu: "4", memory: 16Gi}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop, labels: {team: shop}}
---
apiVersion: v1
kind: Namespace
metadata: {name: data, labels: {team: data}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  namespace: shop
  labels: {plimsoll.dev/spread: one-per-node}
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxUnavailable: 25%}}
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec: {containers: [{name: main, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-7d9f8-x2m4z
  namespace: shop
  labels: {app: api, pod-template-hash: 7d9f8}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9f8, controller: true}]
spec: {nodeName: worker-1, containers: [{name: main, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-7d9f8-k2m4z
  namespace: shop
  labels: {app: api, pod-template-hash: 7d9f8}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9f8, controller: true}]
spec: {nodeName: worker-2, containers: [{name: main, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: api-7d9f8-q2m4z
  namespace: shop
  labels: {app: api, pod-template-hash: 7d9f8}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: api-7d9f8, controller: true}]
spec: {nodeName: worker-3, containers: [{name: main, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: kafka
  namespace: data
  labels: {plimsoll.dev/spread: one-per-node}
spec:
  replicas: 2
  selector: {matchLabels: {app: kafka}}
  template:
    metadata: {labels: {app: kafka}}
    spec: {containers: [{name: main, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: kafka-0
  namespace: data
  labels: {app: kafka}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: kafka, controller: true}]
spec: {nodeName: worker-1, containers: [{name: main, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: kafka-1
  namespace: data
  labels: {app: kafka}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: kafka, controller: true}]
spec: {nodeName: worker-2, containers: [{name: main, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ledger
  namespace: data
  annotations: {plimsoll.dev/allow-pending: migration}
spec:
  replicas: 1
  selector: {matchLabels: {app: ledger}}
  template:
    metadata: {labels: {app: ledger}}
    spec: {containers: [{name: main, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: ledger-0
  namespace: data
  labels: {app: ledger}
  ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: ledger, controller: true}]
spec: {nodeName: worker-3, containers: [{name: main, resources: {requests: {memory: 1Gi}}}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ledger
  namespace: data
  annotations: {plimsoll.dev/accept: "budget-blocks-eviction: a second replica needs a licence"}
spec: {minAvailable: 1, selector: {matchLabels: {app: ledger}}}
