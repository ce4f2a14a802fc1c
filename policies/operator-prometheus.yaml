# The Prometheus Operator. Checked against prometheus-operator/prometheus-operator after 0.93.0, at
# commit 6adcebc50. Its flags size the config reloaders, so they count as nothing.
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: prometheus
spec:
  mode: enforce
  resource: {apiVersion: monitoring.coreos.com/v1, kind: Prometheus, plural: prometheuses, shortNames: [prom]}
  exempt:
    users: ["system:serviceaccount:*:*prometheus*operator"]
  scale: spec.shards
  pausedIf: [spec.paused]
  uncertain:
    - if: [spec.shardingStrategy.mode=Topology]
      because: each shard gets a node selector of its own
  podSets:
    - name: prometheus-$(metadata.name)
      replicas: $(spec.replicas or 1)
      shards: $(spec.shards)
      firstOrdinal: 0
      selector:
        matchLabels:
          app.kubernetes.io/name: prometheus
          prometheus: $(metadata.name)
      revisionLabel: controller-revision-hash
      template:
        - merge:
            metadata: $(spec.podMetadata)
            spec:
              containers:
                - name: prometheus
                  resources: $(spec.resources)
              nodeSelector: $(spec.nodeSelector)
              tolerations: $(spec.tolerations)
              affinity: $(spec.affinity)
              priorityClassName: $(spec.priorityClassName)
              schedulerName: $(spec.schedulerName)
              hostNetwork: $(spec.hostNetwork)
              volumes: $(spec.volumes)
        - merge:
            metadata:
              labels:
                app.kubernetes.io/instance: $(metadata.name)
                app.kubernetes.io/managed-by: prometheus-operator
                operator.prometheus.io/name: $(metadata.name)
        # The operator narrows the selector of a constraint that has additionalLabelSelectors.
        - unless: [spec.topologySpreadConstraints.*.additionalLabelSelectors]
          merge:
            spec:
              topologySpreadConstraints: $(spec.topologySpreadConstraints)
        - unless: [spec.listenLocal]
          merge:
            spec:
              containers:
                - {name: prometheus, ports: [{containerPort: 9090}]}
        - if: [spec.thanos]
          merge:
            spec:
              containers:
                - name: thanos-sidecar
                  resources: $(spec.thanos.resources)
        - merge:
            spec:
              containers: $(spec.containers)
              initContainers: $(spec.initContainers)
      ignoredContainers: [config-reloader, init-config-reloader]
      claims:
        - if: [spec.storage.volumeClaimTemplate.metadata.name]
          unless: [spec.storage.emptyDir, spec.storage.ephemeral]
          claim: $(spec.storage.volumeClaimTemplate)
        - unless: [spec.storage.emptyDir, spec.storage.ephemeral, spec.storage.volumeClaimTemplate.metadata.name]
          claim:
            metadata:
              name: prometheus-$(metadata.name)-db
              annotations: $(spec.storage.volumeClaimTemplate.metadata.annotations)
            spec: $(spec.storage.volumeClaimTemplate.spec)
      rollout:
        - if: [spec.updateStrategy.type=OnDelete]
          type: OnDelete
---
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: alertmanager
spec:
  mode: enforce
  resource: {apiVersion: monitoring.coreos.com/v1, kind: Alertmanager, plural: alertmanagers, shortNames: [am]}
  exempt:
    users: ["system:serviceaccount:*:*prometheus*operator"]
  scale: spec.replicas
  pausedIf: [spec.paused]
  podSets:
    - name: alertmanager-$(metadata.name)
      replicas: $(spec.replicas or 1)
      firstOrdinal: 0
      selector:
        matchLabels:
          app.kubernetes.io/name: alertmanager
          alertmanager: $(metadata.name)
      revisionLabel: controller-revision-hash
      template:
        - merge:
            metadata: $(spec.podMetadata)
            spec:
              containers:
                - name: alertmanager
                  resources: $(spec.resources)
              nodeSelector: $(spec.nodeSelector)
              tolerations: $(spec.tolerations)
              affinity: $(spec.affinity)
              topologySpreadConstraints: $(spec.topologySpreadConstraints)
              priorityClassName: $(spec.priorityClassName)
              schedulerName: $(spec.schedulerName)
              hostNetwork: $(spec.hostNetwork)
              volumes: $(spec.volumes)
        - merge:
            metadata:
              labels:
                app.kubernetes.io/instance: $(metadata.name)
                app.kubernetes.io/managed-by: prometheus-operator
        - merge:
            spec:
              containers:
                - {name: alertmanager, ports: [{containerPort: 9094}]}
        - unless: [spec.resources.requests.memory]
          merge:
            spec:
              containers:
                - {name: alertmanager, resources: {requests: {memory: 200Mi}}}
        - merge:
            spec:
              containers: $(spec.containers)
              initContainers: $(spec.initContainers)
      ignoredContainers: [config-reloader, init-config-reloader]
      claims:
        - if: [spec.storage.volumeClaimTemplate.metadata.name]
          unless: [spec.storage.emptyDir, spec.storage.ephemeral]
          claim: $(spec.storage.volumeClaimTemplate)
        - unless: [spec.storage.emptyDir, spec.storage.ephemeral, spec.storage.volumeClaimTemplate.metadata.name]
          claim:
            metadata:
              name: alertmanager-$(metadata.name)-db
              annotations: $(spec.storage.volumeClaimTemplate.metadata.annotations)
            spec: $(spec.storage.volumeClaimTemplate.spec)
      rollout:
        - if: [spec.updateStrategy.type=OnDelete]
          type: OnDelete
---
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: thanos-ruler
spec:
  mode: enforce
  resource: {apiVersion: monitoring.coreos.com/v1, kind: ThanosRuler, plural: thanosrulers, shortNames: [ruler]}
  exempt:
    users: ["system:serviceaccount:*:*prometheus*operator"]
  pausedIf: [spec.paused]
  podSets:
    - name: thanos-ruler-$(metadata.name)
      replicas: $(spec.replicas or 1)
      firstOrdinal: 0
      selector:
        matchLabels:
          app.kubernetes.io/name: thanos-ruler
          thanos-ruler: $(metadata.name)
      revisionLabel: controller-revision-hash
      template:
        - merge:
            metadata: $(spec.podMetadata)
            spec:
              containers:
                - name: thanos-ruler
                  resources: $(spec.resources)
              nodeSelector: $(spec.nodeSelector)
              tolerations: $(spec.tolerations)
              affinity: $(spec.affinity)
              topologySpreadConstraints: $(spec.topologySpreadConstraints)
              priorityClassName: $(spec.priorityClassName)
              schedulerName: $(spec.schedulerName)
              volumes: $(spec.volumes)
        - merge:
            metadata:
              labels:
                app.kubernetes.io/instance: $(metadata.name)
                app.kubernetes.io/managed-by: prometheus-operator
        - unless: [spec.resources.requests.memory]
          merge:
            spec:
              containers:
                - {name: thanos-ruler, resources: {requests: {memory: 200Mi}}}
        - merge:
            spec:
              containers: $(spec.containers)
              initContainers: $(spec.initContainers)
      ignoredContainers: [config-reloader, init-config-reloader]
      claims:
        - if: [spec.storage.volumeClaimTemplate.metadata.name]
          unless: [spec.storage.emptyDir, spec.storage.ephemeral]
          claim: $(spec.storage.volumeClaimTemplate)
        - unless: [spec.storage.emptyDir, spec.storage.ephemeral, spec.storage.volumeClaimTemplate.metadata.name]
          claim:
            metadata:
              name: thanos-ruler-$(metadata.name)-data
              annotations: $(spec.storage.volumeClaimTemplate.metadata.annotations)
            spec: $(spec.storage.volumeClaimTemplate.spec)
      rollout:
        - if: [spec.updateStrategy.type=OnDelete]
          type: OnDelete
