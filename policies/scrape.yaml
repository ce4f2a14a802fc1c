# Copies prometheus.io/* annotations from Services to the pods that need them, and warns of missing and doubled targets.
apiVersion: plimsoll.dev/v1alpha1
kind: ScrapePolicy
metadata:
  name: scrape
spec:
  mode: enforce
  prefix: prometheus.io/
  sync: Pods
