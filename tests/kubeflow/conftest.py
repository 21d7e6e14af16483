import os
from functools import partial
from unittest import mock

import boto3
import pytest
import schemas
import servers
from driving import with_own_data

# No test may reach a real account, or look for one.
for name in [name for name in os.environ if name.startswith(("AWS_", "HEADPOSE_SHELF", "KUBEFLOW_"))]:
    del os.environ[name]
os.environ |= servers.MLFLOW_LOGIN | {"AWS_EC2_METADATA_DISABLED": "true"}


@pytest.fixture(autouse=True)
def own_environment():
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """The environment that reaches an S3 server with the bucket `team`."""
    with servers.seaweedfs(tmp_path_factory.mktemp("s3")) as env:
        with mock.patch.dict(os.environ, env):
            boto3.Session().client("s3").create_bucket(Bucket="team")
        yield env


@pytest.fixture(scope="session")
def mlflow_server(s3, tmp_path_factory):
    with servers.mlflow(s3, tmp_path_factory.mktemp("mlflow")) as url:
        yield url


@pytest.fixture(scope="session")
def releases(made_once):
    """The folder of each release's schemas."""
    return {
        name: made_once(f"schemas-{name.replace('.', '-')}", partial(schemas.install, name))
        for name in schemas.RELEASES
    }


@pytest.fixture
def own_data(tmp_path, heads):
    return with_own_data(tmp_path / "study", heads, 6)
