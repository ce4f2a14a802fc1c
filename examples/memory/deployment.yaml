# The workers have 9846, 7196, 9612 and 10940Mi of their 15600Mi requested. However little of that is in use, exactly
# 10 more pods of 2Gi fit.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 11
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
    spec:
      containers:
        - name: orders
          image: orders:1.0
          resources:
            requests: {cpu: 100m, memory: 2Gi}
