apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
spec:
  schedule: 30 3 * * *
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      activeDeadlineSeconds: 21600
      template:
        metadata:
          labels: {app.kubernetes.io/name: hearthcast, app.kubernetes.io/component: nightly}
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 10001
            fsGroupChangePolicy: OnRootMismatch
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: nightly
              image: hearthcast
              args: [nightly, --url, "http://store:8484"]
              env:
                - name: HEARTHCAST_TOKEN
                  valueFrom:
                    secretKeyRef: {name: tokens, key: write}
              envFrom:
                - configMapRef: {name: settings}
                - secretRef: {name: credentials, optional: true}
              securityContext:
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
              # The snapshot is downloaded to /tmp.
              resources:
                requests: {cpu: 2, memory: 4Gi, ephemeral-storage: 10Gi}
                limits: {cpu: 4, memory: 8Gi}
              volumeMounts:
                - {name: models, mountPath: /models}
                - {name: tmp, mountPath: /tmp}
          volumes:
            - name: models
              persistentVolumeClaim: {claimName: models}
            - name: tmp
              emptyDir: {}
