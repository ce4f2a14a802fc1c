kind: StatefulSet
memory: 2Gi
spread: ha
