"""Create the artifact bucket if it is missing, then become the MLflow server with these arguments."""

import os
import sys
from urllib.parse import urlsplit

import boto3

bucket, s3 = urlsplit(os.environ["MLFLOW_ARTIFACTS_DESTINATION"]).netloc, boto3.client("s3")
try:
    s3.list_objects_v2(Bucket=bucket, MaxKeys=1)
except s3.exceptions.NoSuchBucket:
    s3.create_bucket(Bucket=bucket)
os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *sys.argv[1:]])
