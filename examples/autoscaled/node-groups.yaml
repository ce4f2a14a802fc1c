apiVersion: plimsoll.dev/v1alpha1
kind: FitPolicy
metadata:
  name: fit
spec:
  mode: enforce
  nodeGroups:
    - name: data-*
      labels: {pool: data}
      allocatable: {cpu: 8, memory: 15600Mi, nvidia.com/gpu: 0}
      maxNodes: 12
    - name: gpu
      labels: {accelerator: l4}
      taints:
        - {key: nvidia.com/gpu, effect: NoSchedule}
      allocatable: {cpu: 16, memory: 60Gi, nvidia.com/gpu: 1}
      maxNodes: 4
