# RabbitMQ. Checked against rabbitmq/cluster-operator after 2.22.3, at commit 06cda8e8.
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: rabbitmq
spec:
  mode: enforce
  resource:
    apiVersion: rabbitmq.com/v1beta1
    kind: RabbitmqCluster
    plural: rabbitmqclusters
    shortNames: [rmq]
  exempt:
    users: ["system:serviceaccount:*:*rabbitmq-cluster-operator"]
  pausedIf:
    - metadata.labels["rabbitmq.com/pauseReconciliation"]=true
  uncertain:
    - if: [spec.override.statefulSet.spec.updateStrategy.rollingUpdate.partition]
      because: its partition keeps pods of an earlier template
  podSets:
    - name: $(metadata.name)-server
      replicas: $(spec.override.statefulSet.spec.replicas or spec.replicas or 1)
      firstOrdinal: 0
      selector:
        matchLabels:
          app.kubernetes.io/name: $(metadata.name)
          app.kubernetes.io/component: rabbitmq
          app.kubernetes.io/part-of: rabbitmq
      revisionLabel: controller-revision-hash
      canShrink: false
      template:
        - merge:
            spec:
              containers:
                - name: rabbitmq
                  resources: $(spec.resources)
              tolerations: $(spec.tolerations)
              affinity: $(spec.affinity)
        # The CRD's default, which a file does not have yet.
        - unless: [spec.resources]
          merge:
            spec:
              containers:
                - name: rabbitmq
                  resources: {requests: {cpu: "1", memory: 2Gi}, limits: {cpu: "2", memory: 2Gi}}
        - merge: $(spec.override.statefulSet.spec.template)
        - merge:
            spec:
              hostNetwork: false
      ignoredContainers: [setup-container, default-user-credential-updater]
      claims:
        - forEach: spec.override.statefulSet.spec.volumeClaimTemplates
          unless: [spec.persistence.storage=0, spec.persistence.storage=0Gi]
          claim: $(item)
        - unless: [spec.override.statefulSet.spec.volumeClaimTemplates]
          claim:
            metadata: {name: persistence}
            spec:
              accessModes: [ReadWriteOnce]
              storageClassName: $(spec.persistence.storageClassName)
              resources:
                requests:
                  storage: $(spec.persistence.storage or "10Gi")
      rollout:
        - if: [spec.override.statefulSet.spec.updateStrategy.type=OnDelete]
          type: OnDelete
