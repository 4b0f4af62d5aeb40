# Scaled up by hand, for commands that need the store or the workers stopped: `restore` and `accept-loss`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: toolbox
spec:
  replicas: 0
  selector:
    matchLabels: {app.kubernetes.io/name: hearthcast, app.kubernetes.io/component: toolbox}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hearthcast, app.kubernetes.io/component: toolbox}
    spec:
      terminationGracePeriodSeconds: 1
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: toolbox
          image: hearthcast
          command: [sleep, infinity]
          env:
            - {name: HEARTHCAST_DATA, value: /data/store}
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: credentials, optional: true}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {cpu: 2, memory: 4Gi}
          volumeMounts:
            - {name: store, mountPath: /data}
            - {name: models, mountPath: /models}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: store
          persistentVolumeClaim: {claimName: store}
        - name: models
          persistentVolumeClaim: {claimName: models}
        - name: tmp
          emptyDir: {}
