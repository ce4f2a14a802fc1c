# CloudNativePG. Checked against cloudnative-pg/cloudnative-pg after 1.30.0, at commit a95a534db.
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: cloudnative-pg
spec:
  mode: enforce
  resource: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster, plural: clusters}
  exempt:
    users: ["system:serviceaccount:*:cnpg-manager", "system:serviceaccount:*:*cloudnative-pg"]
  scale: spec.instances
  pausedIf:
    - metadata.annotations["cnpg.io/hibernation"]=on
    - metadata.annotations["cnpg.io/reconciliationLoop"]=disabled
  uncertain:
    - if:
        - metadata.annotations["cnpg.io/podPatch"]
      because: the annotation cnpg.io/podPatch can rewrite its pods
    - if: [spec.plugins]
      because: a plugin can rewrite its pods
  podSets:
    - name: $(metadata.name)
      replicas: $(spec.instances or 1)
      # Bootstrap Jobs stand where an instance will, so they count as its pods. Poolers do not.
      selector:
        matchLabels:
          cnpg.io/cluster: $(metadata.name)
        matchExpressions:
          - {key: cnpg.io/poolerName, operator: DoesNotExist}
      template:
        - merge:
            metadata:
              labels: $(spec.inheritedMetadata.labels)
              annotations: $(spec.inheritedMetadata.annotations)
            spec:
              containers:
                - name: postgres
                  resources: $(spec.resources)
              nodeSelector: $(spec.affinity.nodeSelector)
              tolerations: $(spec.affinity.tolerations)
              affinity:
                nodeAffinity: $(spec.affinity.nodeAffinity)
                podAffinity: $(spec.affinity.additionalPodAffinity)
                podAntiAffinity: $(spec.affinity.additionalPodAntiAffinity)
              topologySpreadConstraints: $(spec.topologySpreadConstraints)
              priorityClassName: $(spec.priorityClassName)
              schedulerName: $(spec.schedulerName)
        - merge:
            metadata:
              labels:
                cnpg.io/podRole: instance
        - if: [spec.affinity.podAntiAffinityType=required]
          unless: [spec.affinity.enablePodAntiAffinity=false]
          append:
            spec:
              affinity:
                podAntiAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    - topologyKey: $(spec.affinity.topologyKey or "kubernetes.io/hostname")
                      labelSelector:
                        matchLabels:
                          cnpg.io/cluster: $(metadata.name)
                          cnpg.io/podRole: instance
      claims:
        - claim:
            metadata: {name: pgdata}
            spec:
              storageClassName: $(spec.storage.storageClass or spec.storage.pvcTemplate.storageClassName)
              resources:
                requests:
                  storage: $(spec.storage.size or spec.storage.pvcTemplate.resources.requests.storage)
        - claim:
            metadata: {name: pg-wal}
            spec:
              storageClassName: $(spec.walStorage.storageClass or spec.walStorage.pvcTemplate.storageClassName)
              resources:
                requests:
                  storage: $(spec.walStorage.size or spec.walStorage.pvcTemplate.resources.requests.storage)
        - forEach: spec.tablespaces
          claim:
            metadata:
              name: tbs-$(item.name)
            spec:
              storageClassName: $(item.storage.storageClass or item.storage.pvcTemplate.storageClassName)
              resources:
                requests:
                  storage: $(item.storage.size or item.storage.pvcTemplate.resources.requests.storage)
