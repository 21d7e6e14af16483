apiVersion: v1
kind: Service
metadata:
  name: headpose-s3
spec:
  selector: {app.kubernetes.io/name: s3}
  ports:
    - {name: http, port: 8333}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: headpose-s3
spec:
  serviceName: headpose-s3
  selector:
    matchLabels: {app.kubernetes.io/name: s3}
  template:
    metadata:
      labels: {app.kubernetes.io/name: s3}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: s3
          image: chrislusf/seaweedfs:4.18
          command: [weed]
          # Only S3's HTTP port asks for a key, and its gRPC port would open beside it. So all of SeaweedFS
          # stays on the pod's own loopback, and the next container forwards that one port.
          args:
            - server
            - -dir=/data
            - -ip=127.0.0.1
            - -s3
            - -s3.port=8334
            - -s3.port.iceberg=0
            - -master.telemetry=false
            - -master.volumeSizeLimitMB=1024
            - -volume.max=0
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: headpose, key: AWS_ACCESS_KEY_ID}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: headpose, key: AWS_SECRET_ACCESS_KEY}}
          volumeMounts: [{name: data, mountPath: /data}]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /healthz, port: 8333}
            periodSeconds: 5
            failureThreshold: 60
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /healthz, port: 8333}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 8333}
            failureThreshold: 6
            timeoutSeconds: 10
        - name: forward
          image: alpine/socat:1.8.0.3
          args: ["TCP-LISTEN:8333,bind=0.0.0.0,backlog=1024,fork,nodelay,reuseaddr", "TCP:127.0.0.1:8334,nodelay"]
          ports: [{containerPort: 8333}]
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 100Gi}}
