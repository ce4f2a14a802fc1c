# Argo Rollouts. Checked against argoproj/argo-rollouts after 1.10.0-rc1, at commit 9f8d111d8.
apiVersion: plimsoll.dev/v1alpha1
kind: OperatorPolicy
metadata:
  name: argo-rollouts
spec:
  mode: enforce
  resource: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, plural: rollouts, shortNames: [ro]}
  exempt:
    users: ["system:serviceaccount:*:*argo-rollouts"]
  scale: spec.replicas
  pausedIf: [spec.paused]
  uncertain:
    - if: [status.abort]
      because: its rollout was aborted, so an earlier template runs
  podSets:
    # With workloadRef, the template is that of another object.
    - unless: [spec.workloadRef]
      name: $(metadata.name)
      replicas: $(spec.replicas or 1)
      selector: $(spec.selector)
      revisionLabel: rollouts-pod-template-hash
      latestRevision: $(status.currentPodHash)
      template:
        - merge: $(spec.template)
      rollout:
        - if: [spec.strategy.blueGreen]
          type: BlueGreen
        - if: [spec.strategy.canary.trafficRouting, spec.strategy.canary.dynamicStableScale]
          type: DeleteFirst
        # The stable pods all stay until the canary is at full size.
        - if: [spec.strategy.canary.trafficRouting]
          type: BlueGreen
        - if: [spec.strategy.canary]
          type: Surge
          maxSurge: $(spec.strategy.canary.maxSurge)
          maxUnavailable: $(spec.strategy.canary.maxUnavailable)
