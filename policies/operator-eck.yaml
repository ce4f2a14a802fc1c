# Elasticsearch under ECK. Checked against elastic/cloud-on-k8s 3.6.0-SNAPSHOT, at commit 7b93383d8.
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: eck-elasticsearch
spec:
  mode: enforce
  resource:
    apiVersion: elasticsearch.k8s.elastic.co/v1
    kind: Elasticsearch
    plural: elasticsearches
    shortNames: [es]
  exempt:
    users: ["system:serviceaccount:*:elastic-operator"]
  pausedIf:
    - metadata.annotations["eck.k8s.elastic.co/managed"]=false
    - metadata.annotations["eck.k8s.elastic.co/pause-orchestration"]=true
  podSets:
    - forEach: spec.nodeSets
      name: $(metadata.name)-es-$(item.name)
      replicas: $(item.count or 0)
      firstOrdinal: 0
      selector:
        matchLabels:
          common.k8s.elastic.co/type: elasticsearch
          elasticsearch.k8s.elastic.co/cluster-name: $(metadata.name)
          elasticsearch.k8s.elastic.co/statefulset-name: $(metadata.name)-es-$(item.name)
      revisionLabel: controller-revision-hash
      template:
        - merge:
            spec:
              containers:
                - name: elasticsearch
        - merge: $(item.podTemplate)
        - merge:
            spec:
              containers:
                - name: elasticsearch
                  resources: $(item.resources)
        - unless:
            - pod.spec.containers[0].resources.requests
            - pod.spec.containers[0].resources.limits
          merge:
            spec:
              containers:
                - name: elasticsearch
                  resources: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
        - if: [item.zoneAwareness]
          unless: [pod.spec.topologySpreadConstraints]
          append:
            spec:
              topologySpreadConstraints:
                - maxSkew: 1
                  topologyKey: $(item.zoneAwareness.topologyKey or "topology.kubernetes.io/zone")
                  whenUnsatisfiable: DoNotSchedule
                  labelSelector:
                    matchLabels:
                      elasticsearch.k8s.elastic.co/cluster-name: $(metadata.name)
                      elasticsearch.k8s.elastic.co/statefulset-name: $(metadata.name)-es-$(item.name)
        - if: [item.zoneAwareness.zones]
          append:
            spec:
              affinity:
                nodeAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    nodeSelectorTerms:
                      - matchExpressions:
                          - key: $(item.zoneAwareness.topologyKey or "topology.kubernetes.io/zone")
                            operator: In
                            values: $(item.zoneAwareness.zones)
        # Once one node set is zone-aware, every node set needs nodes that have a zone.
        - if: [spec.nodeSets.*.zoneAwareness]
          append:
            spec:
              affinity:
                nodeAffinity:
                  requiredDuringSchedulingIgnoredDuringExecution:
                    nodeSelectorTerms:
                      - matchExpressions:
                          - key: $(spec.nodeSets.*.zoneAwareness.topologyKey or "topology.kubernetes.io/zone")
                            operator: Exists
      claims:
        - forEach: item.volumeClaimTemplates
          claim: $(item)
        - unless: [item.volumeClaimTemplates, pod.spec.volumes.*.name=elasticsearch-data]
          claim:
            metadata: {name: elasticsearch-data}
            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
