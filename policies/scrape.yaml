# Copies prometheus.io/* annotations from Services to the pods that they select.
apiVersion: plimsoll.dev/v1alpha1
kind: ScrapePolicy
metadata:
  name: scrape
spec:
  mode: enforce
  prefix: prometheus.io/
  sync: Pods
