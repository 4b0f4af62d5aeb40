apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
  namespace: hearthcast
spec:
  # There may be no spare GPU for a new pod beside the old one.
  strategy:
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
  template:
    spec:
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: worker
          image: hearthcast-cuda
          env:
            - {name: HEARTHCAST_DEVICE, value: cuda}
          resources:
            requests: {memory: 4Gi}
            limits: {memory: 8Gi, nvidia.com/gpu: 1}
