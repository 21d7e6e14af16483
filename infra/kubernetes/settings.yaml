# What the pipeline's pods read.
apiVersion: v1
kind: ConfigMap
metadata:
  name: headpose
data:
  AWS_ENDPOINT_URL: http://headpose-s3:8333
  HEADPOSE_SHELF: s3://headpose/shelf
  MLFLOW_TRACKING_URI: http://headpose-mlflow:5000
