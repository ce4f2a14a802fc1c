# Too large for one NodePool of karpenter.yaml, and kept off the other by a taint.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
spec:
  selector:
    matchLabels: {app: cache}
  template:
    metadata:
      labels: {app: cache}
    spec:
      containers:
        - name: cache
          image: cache:1
          resources:
            requests: {memory: 90Gi}
