# It needs the group gpu of node-groups.yaml, which has no node yet.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: train
          image: train:1
          resources:
            limits: {nvidia.com/gpu: 1}
