apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: cache
spec:
  resource: {apiVersion: example.com/v1, kind: Cache, plural: caches}
  scale: spec.members
  podSets:
    - name: cache-$(metadata.name)
      replicas: $(spec.members or 3)
      selector:
        matchLabels:
          example.com/cache: $(metadata.name)
      template:
        - merge:
            spec:
              containers:
                - name: cache
                  resources:
                    requests:
                      memory: $(spec.memory or "256Mi")
              tolerations: $(spec.tolerations)
        - if: [spec.highlyAvailable]
          merge:
            spec:
              affinity:
                podAntiAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    - topologyKey: kubernetes.io/hostname
                      labelSelector:
                        matchLabels:
                          example.com/cache: $(metadata.name)
---
# An OperatorPolicy needs a FitPolicy. The chart brings one, but --policies replaces them all.
apiVersion: plimsoll.dev/v1alpha1
kind: FitPolicy
metadata:
  name: caches
spec: {}
