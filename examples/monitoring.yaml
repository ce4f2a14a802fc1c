# A cluster with Prometheus Operator, to try scrape on. One monitor selects a Service and its headless twin, and one
# workload is annotated although nothing here reads annotations.
apiVersion: v1
kind: Node
metadata: {name: worker-1}
status:
  allocatable: {cpu: "8", memory: 16Gi, pods: "110"}
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main, namespace: monitoring}
spec:
  serviceMonitorSelector: {matchLabels: {release: stack}}
  serviceMonitorNamespaceSelector: {}
  podMonitorSelector: {matchLabels: {release: stack}}
  podMonitorNamespaceSelector: {}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: db, labels: {release: stack}}
spec:
  selector: {matchLabels: {app: db}}
  endpoints: [{port: metrics}]
---
apiVersion: v1
kind: Service
metadata: {name: db, labels: {app: db}}
spec:
  selector: {app: db}
  ports: [{name: metrics, port: 9187}]
---
apiVersion: v1
kind: Service
metadata: {name: db-headless, labels: {app: db}}
spec:
  clusterIP: None
  selector: {app: db}
  ports: [{name: metrics, port: 9187}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: db, image: "db:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9102"}
    spec:
      containers:
        - name: web
          image: web:1
          ports: [{name: metrics, containerPort: 9102}]
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
