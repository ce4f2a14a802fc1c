# A snapshot: one small node, and two NodePools on AWS.
apiVersion: v1
kind: Node
metadata:
  name: system-1
  labels: {kubernetes.io/hostname: system-1, topology.kubernetes.io/zone: us-east-1a}
status:
  allocatable: {cpu: "2", memory: 7Gi, pods: "29"}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: general
spec:
  limits: {cpu: "200"}
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.aws/instance-memory, operator: Lt, values: ["65537"]}
status:
  resources: {cpu: "48"}
---
apiVersion: karpenter.sh/v1
kind: NodePool
metadata:
  name: high-memory
spec:
  template:
    spec:
      nodeClassRef: {group: karpenter.k8s.aws, kind: EC2NodeClass, name: default}
      requirements:
        - {key: karpenter.k8s.aws/instance-category, operator: In, values: [r]}
      taints:
        - {key: high-memory, effect: NoSchedule}
