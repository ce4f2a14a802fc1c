replicas: 2
maxReplicas: 6
memory: 1Gi
spread: even-nodes
