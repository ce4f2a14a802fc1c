# The annotations are on the Service, and a Prometheus that discovers pods never sees them. Plimsoll copies them to
# the pod template.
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
apiVersion: v1
kind: ReplicationController
metadata:
  name: websocket
spec:
  replicas: 1
  selector: {app: websocket}
  template:
    metadata:
      labels: {app: websocket}
    spec:
      containers:
        - name: websocket
          image: websocket:1.0
          ports:
            - containerPort: 8080
