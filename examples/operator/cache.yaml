apiVersion: example.com/v1
kind: Cache
metadata:
  name: sessions
spec:
  members: 5
  memory: 1Gi
  highlyAvailable: true
