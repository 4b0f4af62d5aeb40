apiVersion: apps/v1
kind: Deployment
metadata:
  name: store
spec:
  # One process owns the database, so the old pod must end before the new one starts.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/name: hearthcast, app.kubernetes.io/component: store}
  template:
    metadata:
      labels: {app.kubernetes.io/name: hearthcast, app.kubernetes.io/component: store}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: store
          image: hearthcast
          args: [serve, --host, 0.0.0.0, --port, "8484"]
          env:
            - {name: HEARTHCAST_DATA, value: /data/store}
            - name: HEARTHCAST_READ_TOKEN
              valueFrom:
                secretKeyRef: {name: tokens, key: read}
            - name: HEARTHCAST_WRITE_TOKEN
              valueFrom:
                secretKeyRef: {name: tokens, key: write}
          envFrom:
            - configMapRef: {name: settings}
            - secretRef: {name: credentials, optional: true}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          ports:
            - {name: http, containerPort: 8484}
          # A large store migrates, and makes its index, before it answers.
          startupProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 360
          livenessProbe:
            httpGet: {path: /livez, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {cpu: 4, memory: 4Gi}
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
---
# A store that has lost Kafka or filled its disk is not ready, but still answers readers and Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: store
spec:
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: hearthcast, app.kubernetes.io/component: store}
  ports:
    - {name: http, port: 8484, targetPort: http}
