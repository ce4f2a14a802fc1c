# Rejects workloads whose pods the scheduler could not place.
apiVersion: plimsoll.dev/v1alpha1
kind: FitPolicy
metadata:
  name: fit
spec:
  mode: enforce
  growth: Auto
