apiVersion: v1
kind: Service
metadata:
  name: headpose-mlflow
spec:
  selector: {app.kubernetes.io/name: mlflow}
  ports:
    - {name: http, port: 5000}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: headpose-mlflow
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: mlflow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: mlflow}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mlflow
          image: headpose-mlflow
          args: [--host=0.0.0.0, --workers=2]
          env:
            - {name: MLFLOW_ARTIFACTS_DESTINATION, value: "s3://headpose/mlflow"}
            - {name: MLFLOW_BACKEND_STORE_URI, value: "postgresql+psycopg2://mlflow@headpose-postgres/mlflow"}
            - {name: MLFLOW_SERVER_ALLOWED_HOSTS, value: "headpose-mlflow:5000,localhost:*,127.0.0.1:*"}
            - name: PGPASSWORD  # not in the URI, which is logged
              valueFrom: {secretKeyRef: {name: headpose, key: POSTGRES_PASSWORD}}
            - name: MLFLOW_AUTH_ADMIN_USERNAME
              valueFrom: {secretKeyRef: {name: headpose, key: MLFLOW_TRACKING_USERNAME}}
            - name: MLFLOW_AUTH_ADMIN_PASSWORD
              valueFrom: {secretKeyRef: {name: headpose, key: MLFLOW_TRACKING_PASSWORD}}
            - name: MLFLOW_FLASK_SERVER_SECRET_KEY
              valueFrom: {secretKeyRef: {name: headpose, key: MLFLOW_FLASK_SERVER_SECRET_KEY}}
            - name: AWS_ENDPOINT_URL
              valueFrom: {configMapKeyRef: {name: headpose, key: AWS_ENDPOINT_URL, optional: true}}
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: headpose, key: AWS_ACCESS_KEY_ID}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: headpose, key: AWS_SECRET_ACCESS_KEY}}
          ports: [{containerPort: 5000}]
          volumeMounts: [{name: scratch, mountPath: /scratch}]
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          startupProbe:
            httpGet: {path: /health, port: 5000}
            periodSeconds: 5
            failureThreshold: 60
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /health, port: 5000}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: 5000}
            failureThreshold: 6
            timeoutSeconds: 10
      volumes:
        - {name: scratch, emptyDir: {sizeLimit: 10Gi}}
