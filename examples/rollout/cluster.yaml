# Three nodes, and a Deployment whose three pods run on two of them.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}
    status: {allocatable: {cpu: "4", memory: 8Gi}}
  - apiVersion: v1
    kind: Node
    metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}
    status: {allocatable: {cpu: "4", memory: 8Gi}}
  - apiVersion: v1
    kind: Node
    metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}
    status: {allocatable: {cpu: "4", memory: 8Gi}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: gateway, namespace: shop}
    spec:
      replicas: 3
      selector: {matchLabels: {app: gateway}}
      template:
        metadata: {labels: {app: gateway}}
        spec: {containers: [{name: gateway, image: "gateway:1"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: gateway-5cd8-k2x8d
      namespace: shop
      labels: {app: gateway, pod-template-hash: 5cd8}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: gateway-5cd8, controller: true}]
    spec: {nodeName: node-1, containers: [{name: gateway, image: "gateway:1"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: gateway-5cd8-m7qzr
      namespace: shop
      labels: {app: gateway, pod-template-hash: 5cd8}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: gateway-5cd8, controller: true}]
    spec: {nodeName: node-1, containers: [{name: gateway, image: "gateway:1"}]}
  - apiVersion: v1
    kind: Pod
    metadata:
      name: gateway-5cd8-w4bnf
      namespace: shop
      labels: {app: gateway, pod-template-hash: 5cd8}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: gateway-5cd8, controller: true}]
    spec: {nodeName: node-2, containers: [{name: gateway, image: "gateway:1"}]}
