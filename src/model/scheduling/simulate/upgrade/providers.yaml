# How each provider upgrades a node pool by default. docs/node-upgrades.md sums it up.
- name: eks
  title: EKS
  surge: {perZone: 2}
  cordon: all
  node: replaced
  patience: {failsAfter: 15 minutes}
- name: gke
  title: GKE
  surge: {nodes: 1}
  cordon: withTheSurge
  node: replaced
  patience: {killsAfter: an hour}
- name: gke-blue-green
  title: GKE
  surge: wholePool
  cordon: all
  node: replaced
  patience: {killsAfter: an hour's soak}
- name: aks
  title: AKS
  surge: {nodes: 1}
  cordon: withTheSurge
  node: reimaged
  patience: {failsAfter: 30 minutes}
  caution: AKS may put a surge node in any zone. Each is taken to be like one of the first nodes.
- name: kops
  title: kOps
  surge: {nodes: 1}
  cordon: preferNoSchedule
  node: replaced
  patience: {failsAfter: 15 minutes}
  caution: kOps surges only on AWS. Elsewhere, add --surge 0.
- name: cluster-api
  title: Cluster API
  surge: {nodes: 1}
  cordon: preferNoSchedule
  node: replaced
  patience: waits
- name: karpenter
  title: Karpenter
  surge: {nodes: 1}
  cordon: inTurn
  node: replaced
  patience: skips
  honorsDoNotDisrupt: true
  caution: Karpenter sizes each new node for its pods. Each is taken to be like the old one.
- name: openshift
  title: OpenShift
  surge: {nodes: 0}
  cordon: preferNoSchedule
  node: kept
  patience: waits
- name: kubeadm
  title: kubectl drain
  surge: {nodes: 0}
  cordon: inTurn
  node: kept
  patience: waits
