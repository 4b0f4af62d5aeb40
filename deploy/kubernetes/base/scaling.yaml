apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker
spec:
  scaleTargetRef: {name: worker}
  # Never 0: Kafka drops the offsets of a group that has had no member for a week.
  minReplicaCount: 1
  maxReplicaCount: 12
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # Workers that only just keep up have no lag either, so they leave one at a time.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies:
            - {type: Pods, value: 1, periodSeconds: 300}
  triggers:
    - type: kafka
      metadata:
        bootstrapServersFromEnv: HEARTHCAST_KAFKA
        consumerGroup: hearthcast.workers
        topic: hearthcast.events
        offsetResetPolicy: earliest
        lagThreshold: "200"
