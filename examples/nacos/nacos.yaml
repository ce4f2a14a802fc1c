# The hand-written anti-affinity is correct, so Plimsoll adds none. On 2 nodes this is denied. On exactly 3 it passes,
# with a warning that draining a node leaves a replica Pending.
apiVersion: v1
kind: Service
metadata:
  name: nacos-headless # 集群内部通信
spec:
  clusterIP: None
  selector: {app: nacos}
  ports:
    - {name: server, port: 8848}
---
apiVersion: v1
kind: Service
metadata:
  name: nacos # 对外访问
spec:
  type: NodePort
  selector: {app: nacos}
  ports:
    - {name: server, port: 8848}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: nacos
  labels:
    plimsoll.dev/spread: one-per-node
spec:
  replicas: 3 # 三个副本
  serviceName: nacos-headless
  selector:
    matchLabels: {app: nacos}
  template:
    metadata:
      labels: {app: nacos}
    spec:
      nodeSelector: {pool: data}
      affinity:
        # 每个节点只运行一个副本
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchExpressions:
                  - {key: app, operator: In, values: [nacos]}
      initContainers:
        - name: find-peers
          image: nacos/nacos-peer-finder-plugin:1.1
      containers:
        - name: nacos
          image: nacos/nacos-server:v2.4.3
          ports:
            - {name: server, containerPort: 8848}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /home/nacos/data}
  volumeClaimTemplates:
    - metadata:
        name: data
        annotations:
          volume.beta.kubernetes.io/storage-class: managed-nfs # 存储类
      spec:
        accessModes: [ReadWriteMany]
        resources:
          requests: {storage: 20Gi}
