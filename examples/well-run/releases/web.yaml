maxReplicas: 12
