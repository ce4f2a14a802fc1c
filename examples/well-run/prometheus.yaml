# A Prometheus that scrapes annotated Services and annotated pods.
apiVersion: v1
kind: Namespace
metadata: {name: monitoring}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: prometheus, namespace: monitoring}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: prometheus}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, name: prometheus, namespace: monitoring}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: prometheus, namespace: monitoring}
data:
  prometheus.yml: |
    scrape_configs:
      - job_name: services
        kubernetes_sd_configs: [{role: endpoints}]
        relabel_configs:
          - {action: keep, source_labels: [__meta_kubernetes_service_annotation_prometheus_io_scrape], regex: "true"}
          - source_labels: [__address__, __meta_kubernetes_service_annotation_prometheus_io_port]
            regex: '([^:]+)(?::\d+)?;(\d+)'
            replacement: $1:$2
            target_label: __address__
          - {source_labels: [__meta_kubernetes_service_name], target_label: service}
      - job_name: pods
        kubernetes_sd_configs: [{role: pod}]
        relabel_configs:
          - {action: keep, source_labels: [__meta_kubernetes_pod_annotation_prometheus_io_scrape], regex: "true"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: prometheus, namespace: monitoring}
spec:
  selector:
    matchLabels: {app: prometheus}
  template:
    metadata:
      labels: {app: prometheus}
    spec:
      serviceAccountName: prometheus
      containers:
        - name: server
          image: prometheus:v2.34.0
          args: [--config.file=/etc/config/prometheus.yml]
          volumeMounts: [{name: config, mountPath: /etc/config}]
          resources:
            requests: {cpu: 500m, memory: 2Gi}
      volumes: [{name: config, configMap: {name: prometheus}}]
