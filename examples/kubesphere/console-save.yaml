# What the console sends when DevOps is switched on: the whole object without its status, as kubectl replace does.
# The installer would run every component again, and put both replica counts back to their defaults.
apiVersion: installer.kubesphere.io/v1alpha1
kind: ClusterConfiguration
metadata:
  name: ks-installer
  namespace: kubesphere-system
spec:
  authentication:
    jwtSecret: an-example-secret
  devops:
    enabled: true
  monitoring:
    storageClass: ""
