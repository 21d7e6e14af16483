apiVersion: v1
kind: Service
metadata:
  name: headpose-postgres
spec:
  selector: {app.kubernetes.io/name: postgres}
  ports:
    - {name: tcp-postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: headpose-postgres
spec:
  serviceName: headpose-postgres
  selector:
    matchLabels: {app.kubernetes.io/name: postgres}
  template:
    metadata:
      labels: {app.kubernetes.io/name: postgres}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        runAsGroup: 999
        fsGroup: 999
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:15-bookworm
          env:
            - {name: PGDATA, value: /var/lib/postgresql/data/pgdata}
            - {name: POSTGRES_USER, value: mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: headpose, key: POSTGRES_PASSWORD}}
          ports: [{containerPort: 5432}]
          volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          startupProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=mlflow]}
            periodSeconds: 5
            failureThreshold: 60
            timeoutSeconds: 5
          readinessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=mlflow]}
            timeoutSeconds: 5
          livenessProbe:
            exec: {command: [pg_isready, --host=127.0.0.1, --username=mlflow]}
            failureThreshold: 6
            timeoutSeconds: 10
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 10Gi}}
