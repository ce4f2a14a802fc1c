# Strimzi's node pools. Checked against strimzi/strimzi-kafka-operator 1.3.0-SNAPSHOT, at commit
# 8541da1e33.
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: strimzi-node-pool
spec:
  mode: enforce
  resource: {apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool, plural: kafkanodepools, shortNames: [knp]}
  related:
    apiVersion: kafka.strimzi.io/v1
    kind: Kafka
    plural: kafkas
    name: $(metadata.labels["strimzi.io/cluster"])
  exempt:
    users: ["system:serviceaccount:*:strimzi-cluster-operator"]
  scale: spec.replicas
  pausedIf:
    - related.metadata.annotations["strimzi.io/pause-reconciliation"]=true
  uncertain:
    - unless: [related.metadata.name, spec.template.pod]
      because: its Kafka does not exist yet, and may bring a pod template
    - if: [apiVersion=kafka.strimzi.io/v1beta2, spec.template, related.spec.kafka.template.pod]
      unless: [spec.template.pod]
      because: whether its Kafka's pod template applies depends on the version of Strimzi
  podSets:
    - if:
        - metadata.labels["strimzi.io/cluster"]
      name: $(metadata.labels["strimzi.io/cluster"])-$(metadata.name)
      replicas: $(spec.replicas or 0)
      selector:
        matchLabels:
          strimzi.io/cluster: $(metadata.labels["strimzi.io/cluster"])
          strimzi.io/pool-name: $(metadata.name)
      template:
        - merge:
            spec:
              containers:
                - name: kafka
                  resources: $(spec.resources or related.spec.kafka.resources)
        # A pool's pod template replaces the Kafka's as a whole.
        - if: [spec.template.pod]
          merge:
            metadata: $(spec.template.pod.metadata)
            spec:
              affinity: $(spec.template.pod.affinity)
              tolerations: $(spec.template.pod.tolerations)
              topologySpreadConstraints: $(spec.template.pod.topologySpreadConstraints)
              priorityClassName: $(spec.template.pod.priorityClassName)
              schedulerName: $(spec.template.pod.schedulerName)
        - unless: [spec.template.pod]
          merge:
            metadata: $(related.spec.kafka.template.pod.metadata)
            spec:
              affinity: $(related.spec.kafka.template.pod.affinity)
              tolerations: $(related.spec.kafka.template.pod.tolerations)
              topologySpreadConstraints: $(related.spec.kafka.template.pod.topologySpreadConstraints)
              priorityClassName: $(related.spec.kafka.template.pod.priorityClassName)
              schedulerName: $(related.spec.kafka.template.pod.schedulerName)
        - merge:
            metadata:
              labels:
                strimzi.io/kind: Kafka
                strimzi.io/name: $(metadata.labels["strimzi.io/cluster"])-kafka
                strimzi.io/component-type: kafka
                strimzi.io/controller: strimzipodset
                strimzi.io/controller-name: $(metadata.labels["strimzi.io/cluster"])-$(metadata.name)
                strimzi.io/broker-role: "false"
                strimzi.io/controller-role: "false"
        - if: [spec.roles.*=broker]
          merge: {metadata: {labels: {strimzi.io/broker-role: "true"}}}
        - if: [spec.roles.*=controller]
          merge: {metadata: {labels: {strimzi.io/controller-role: "true"}}}
        - if: [spec.roles.*=broker, related.spec.kafka.rack.topologyKey]
          append:
            spec:
              affinity:
                nodeAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    nodeSelectorTerms:
                      - matchExpressions:
                          - key: $(related.spec.kafka.rack.topologyKey)
                            operator: Exists
      claims:
        - if: [spec.storage.type=persistent-claim]
          claim:
            metadata: {name: data}
            spec:
              storageClassName: $(spec.storage.class)
              resources:
                requests:
                  storage: $(spec.storage.size)
        - forEach: spec.storage.volumes
          if: [item.type=persistent-claim]
          claim:
            metadata:
              name: data-$(item.id)
            spec:
              storageClassName: $(item.class)
              resources:
                requests:
                  storage: $(item.size)
