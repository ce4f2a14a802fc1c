# EKS's map from IAM roles to Kubernetes groups. A node whose role is not in it cannot join, and running ones go
# NotReady. Checked against the source of kubernetes-sigs/aws-iam-authenticator at commit 0321744, and not on EKS.
apiVersion: plimsoll.dev/v1alpha1
kind: InstallerPolicy
metadata:
  name: aws-auth
spec:
  mode: enforce
  config: {apiVersion: v1, kind: ConfigMap, namespace: kube-system, name: aws-auth}
  # They add and remove a role with its node group or Fargate profile.
  exempt:
    users: ["eks:*"]
    fieldManagers: [eksctl]
  embeddedYaml: [data.mapRoles, data.mapUsers]
  keyedLists:
    - {path: data.mapRoles, key: rolearn}
    - {path: data.mapUsers, key: userarn}
  guardedItems:
    - {path: data.mapRoles, key: rolearn, ignoreCase: true, lastWins: true, field: groups, values: ["system:nodes", "system:bootstrappers"]}
    # A node is authorised by its user name, which the authenticator fills in for each instance.
    - {path: data.mapRoles, key: rolearn, ignoreCase: true, lastWins: true, field: username, values: ["system:node:*{{*}}*"]}
