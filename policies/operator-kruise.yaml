# OpenKruise. Checked against openkruise/kruise after 1.9.0, at commit 07169cfac.
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: kruise-cloneset
spec:
  mode: enforce
  resource: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, plural: clonesets, shortNames: [clone]}
  exempt:
    users: ["system:serviceaccount:*:kruise-manager"]
  scale: spec.replicas
  # v1beta1 has under updateStrategy.rollingUpdate what v1alpha1 has under updateStrategy.
  uncertain:
    - {if: [spec.updateStrategy.partition], because: its partition keeps pods of an earlier template}
    - {if: [spec.updateStrategy.rollingUpdate.partition], because: its partition keeps pods of an earlier template}
    - {if: [spec.updateStrategy.paused], because: its update is paused}
    - {if: [spec.updateStrategy.rollingUpdate.paused], because: its update is paused}
  podSets:
    - name: $(metadata.name)
      replicas: $(spec.replicas or 1)
      selector: $(spec.selector)
      revisionLabel: controller-revision-hash
      latestRevision: $(status.updateRevision)
      template:
        - merge: $(spec.template)
      claims:
        - forEach: spec.volumeClaimTemplates
          claim: $(item)
      rollout:
        - if: [spec.updateStrategy.type=OnDelete]
          type: OnDelete
        # An update in place schedules nothing, unless it changes what the scheduler sees.
        - unless:
            - spec.updateStrategy.type=InPlaceIfPossible
            - spec.updateStrategy.type=InPlaceOnly
            - spec.updateStrategy.rollingUpdate.podUpdatePolicy=InPlaceIfPossible
            - spec.updateStrategy.rollingUpdate.podUpdatePolicy=InPlaceOnly
          type: Surge
          maxSurge: $(spec.updateStrategy.maxSurge or spec.updateStrategy.rollingUpdate.maxSurge or 0)
          maxUnavailable: $(spec.updateStrategy.maxUnavailable or spec.updateStrategy.rollingUpdate.maxUnavailable or "20%")
---
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: kruise-statefulset
spec:
  mode: enforce
  resource: {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet, plural: statefulsets, shortNames: [asts]}
  exempt:
    users: ["system:serviceaccount:*:kruise-manager"]
  scale: spec.replicas
  uncertain:
    - {if: [spec.updateStrategy.rollingUpdate.partition], because: its partition keeps pods of an earlier template}
    - {if: [spec.updateStrategy.rollingUpdate.paused], because: its update is paused}
    - {if: [spec.reserveOrdinals, spec.volumeClaimTemplates], because: reserveOrdinals changes which claims its pods get}
  podSets:
    - name: $(metadata.name)
      replicas: $(spec.replicas or 1)
      firstOrdinal: $(spec.ordinals.start or 0)
      selector: $(spec.selector)
      revisionLabel: controller-revision-hash
      latestRevision: $(status.updateRevision)
      template:
        - merge: $(spec.template)
      claims:
        - forEach: spec.volumeClaimTemplates
          claim: $(item)
      rollout:
        - if: [spec.updateStrategy.type=OnDelete]
          type: OnDelete
