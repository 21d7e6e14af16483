"""Create the artifact bucket if it is missing, then become an MLflow server that asks everyone to log in."""

import os
import sys
import tempfile
from urllib.parse import urlsplit

import boto3

bucket, s3 = urlsplit(os.environ["MLFLOW_ARTIFACTS_DESTINATION"]).netloc, boto3.client("s3")
try:
    s3.list_objects_v2(Bucket=bucket, MaxKeys=1)
except s3.exceptions.NoSuchBucket:
    s3.create_bucket(Bucket=bucket)

# The users live beside the runs. The first is MLFLOW_AUTH_ADMIN_USERNAME, with MLFLOW_AUTH_ADMIN_PASSWORD.
database = os.environ.get("MLFLOW_BACKEND_STORE_URI", "").replace("%", "%%")
with tempfile.NamedTemporaryFile("w", suffix=".ini", delete=False) as config:
    config.write(
        f"[mlflow]\ndefault_permission = READ\ndatabase_uri = {database}\nauth_cache_ttl_seconds = 60\n"
    )
os.environ["MLFLOW_AUTH_CONFIG_PATH"] = config.name
os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", "--app-name=basic-auth", *sys.argv[1:]])
