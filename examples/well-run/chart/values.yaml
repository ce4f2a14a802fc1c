kind: Deployment
image: app:1
memory: 512Mi
replicas: 3
# With a maximum, an HPA owns the replicas.
maxReplicas: 0
maxUnavailable: 1
spread: even-zones
