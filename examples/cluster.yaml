# A snapshot for trying the examples: a control plane, four workers in three zones, and what runs on them.
apiVersion: v1
kind: Node
metadata:
  name: control-plane
  labels:
    kubernetes.io/hostname: control-plane
    topology.kubernetes.io/zone: a
spec:
  taints:
    - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
status:
  allocatable: {cpu: "4", memory: 7800Mi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-1
  labels:
    kubernetes.io/hostname: worker-1
    topology.kubernetes.io/zone: a
    pool: data
status:
  allocatable: {cpu: "8", memory: 15600Mi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-2
  labels:
    kubernetes.io/hostname: worker-2
    topology.kubernetes.io/zone: b
    pool: data
status:
  allocatable: {cpu: "8", memory: 15600Mi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-3
  labels:
    kubernetes.io/hostname: worker-3
    topology.kubernetes.io/zone: c
    pool: data
status:
  allocatable: {cpu: "8", memory: 15600Mi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: worker-4
  labels:
    kubernetes.io/hostname: worker-4
    topology.kubernetes.io/zone: c
status:
  allocatable: {cpu: "8", memory: 15600Mi, pods: "110"}
---
# One pod on each worker stands for everything that already runs there.
apiVersion: v1
kind: Pod
metadata: {name: tenant-1, namespace: default}
spec:
  nodeName: worker-1
  containers:
    - name: main
      image: tenant
      resources:
        requests: {cpu: "1", memory: 9846Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: tenant-2, namespace: default}
spec:
  nodeName: worker-2
  containers:
    - name: main
      image: tenant
      resources:
        requests: {cpu: "1", memory: 7196Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: tenant-3, namespace: default}
spec:
  nodeName: worker-3
  containers:
    - name: main
      image: tenant
      resources:
        requests: {cpu: "1", memory: 9612Mi}
---
apiVersion: v1
kind: Pod
metadata: {name: tenant-4, namespace: default}
spec:
  nodeName: worker-4
  containers:
    - name: main
      image: tenant
      resources:
        requests: {cpu: "1", memory: 10940Mi}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: managed-nfs
provisioner: example.com/nfs
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: v1
kind: Service
metadata:
  name: websocket
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/path: /websocket/metrics
    prometheus.io/port: "8080"
spec:
  selector: {app: websocket}
  ports:
    - {port: 80, targetPort: 8080}
---
# KubeSphere as it runs. Prometheus and Alertmanager have been scaled to 0 by hand.
apiVersion: installer.kubesphere.io/v1alpha1
kind: ClusterConfiguration
metadata:
  name: ks-installer
  namespace: kubesphere-system
spec:
  authentication:
    jwtSecret: an-example-secret
  devops:
    enabled: false
  monitoring:
    storageClass: ""
status:
  core: {status: enabled}
  monitoring: {status: enabled}
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata:
  name: k8s
  namespace: kubesphere-monitoring-system
spec:
  replicas: 0
---
apiVersion: monitoring.coreos.com/v1
kind: Alertmanager
metadata:
  name: main
  namespace: kubesphere-monitoring-system
spec:
  replicas: 0
