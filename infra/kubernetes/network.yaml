# Only this namespace may reach MLflow and S3, which also ask for credentials. Only MLflow may reach PostgreSQL.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: headpose-services
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/part-of, operator: In, values: [headpose]}
      - {key: app.kubernetes.io/name, operator: In, values: [mlflow, s3]}
  ingress:
    - from: [{podSelector: {}}]
      ports: [{port: 5000}, {port: 8333}]
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: headpose-postgres
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: postgres}
  ingress:
    - from: [{podSelector: {matchLabels: {app.kubernetes.io/name: mlflow}}}]
      ports: [{port: 5432}]
