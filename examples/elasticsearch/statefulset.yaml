# Each replica writes to a hostPath, so two on one node crash. The anti-affinity term is meant to prevent that, but it
# selects app=elasticsearch and the pods are app=elasticsearch-data.
#
# The label makes Plimsoll add a term that works. With even-nodes instead, 6 replicas land 2/2/2.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: elasticsearch
  labels:
    plimsoll.dev/spread: one-per-node
spec:
  replicas: 3
  serviceName: elasticsearch
  selector:
    matchLabels:
      app: elasticsearch-data
  template:
    metadata:
      labels:
        app: elasticsearch-data
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels:
                  app: elasticsearch
      containers:
        - name: elasticsearch
          image: elasticsearch:8.15.0
          resources:
            requests: {cpu: 500m, memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /usr/share/elasticsearch/data}
      volumes:
        - name: data
          hostPath: {path: /var/lib/elasticsearch}
