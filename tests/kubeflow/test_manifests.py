import json
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests
import servers
import yaml
from support import ROOT

from pipelines import pods

pytestmark = pytest.mark.cluster


def call(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, **options)


@pytest.fixture
def credentials(tmp_path):
    call(ROOT / "infra" / "new-secrets.sh", file := tmp_path / "secrets", check=True)
    return file


def test_a_real_api_server_accepts_the_manifests_under_the_strictest_pod_policy(tmp_path, credentials):
    with servers.kubernetes(tmp_path) as kubectl:
        call(*kubectl, "create", "namespace", "team", check=True)
        call(*kubectl, "label", "namespace", "team", "pod-security.kubernetes.io/warn=restricted", check=True)
        team = [*kubectl, "--namespace=team", "--warnings-as-errors"]
        call(*team, "create", "secret", "generic", "headpose", f"--from-env-file={credentials}", check=True)
        done = call(
            *team, "apply", "-k", servers.MANIFESTS, "--dry-run=server", "--validate=strict", "-o", "json"
        )
    assert (done.returncode, done.stderr) == (0, "")
    items = json.loads(done.stdout)["items"]
    assert {item["spec"]["type"] for item in items if item["kind"] == "Service"} == {"ClusterIP"}
    assert not [item for item in items if item["kind"] in ("Secret", "Ingress")]
    (settings,) = (item["data"] for item in items if item["kind"] == "ConfigMap")
    assert set(pods.SETTINGS) <= set(settings)
    containers = [
        item["spec"]["template"]["spec"]["containers"][0]
        for item in items
        if "template" in item.get("spec", {})
    ]
    assert [{"readinessProbe", "livenessProbe"} <= set(each) for each in containers] == [True] * 3
    wanted = {
        env.get("valueFrom", {}).get("secretKeyRef", {}).get("key")
        for each in containers
        for env in each["env"]
    }
    assert wanted - {None} == {line.partition("=")[0] for line in credentials.read_text().split()}


def test_compose_needs_passwords_and_listens_on_loopback(credentials):
    compose = [servers.program("docker-compose"), "--file", ROOT / "infra" / "compose.yaml", "--env-file"]
    assert "run infra/new-secrets.sh" in call(*compose, "/dev/null", "config").stderr
    services = yaml.safe_load(call(*compose, credentials, "config", check=True).stdout)["services"]
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == [
        "127.0.0.1"
    ] * 2
    assert services["s3"]["command"] == servers.container("s3")["args"]  # which the other tests run
    assert services["s3-forward"]["command"] == servers.container("s3", 1)["args"]
    assert services["mlflow"]["command"] == servers.container("mlflow")["args"]


def test_secrets_are_private_and_a_second_call_only_adds_those_that_are_missing(credentials):
    lines = credentials.read_text().splitlines()
    credentials.write_text("\n".join(lines[3:]))
    call(ROOT / "infra" / "new-secrets.sh", credentials, check=True)
    now = credentials.read_text().splitlines()
    assert (now[: len(lines) - 3], len(now), credentials.stat().st_mode & 0o777) == (
        lines[3:],
        len(lines),
        0o600,
    )


def test_no_port_beyond_loopback_takes_a_write_without_credentials(s3, mlflow_server):
    """The manifests' 0.0.0.0 is another loopback address here."""
    parents = [
        psutil.Process(servers.STARTED[name].pid) for name in ("weed", "socat", Path(sys.executable).name)
    ]
    sockets = [
        each
        for parent in parents
        for process in [parent, *parent.children(True)]
        for each in listening(process)
    ]
    opened = {f"http://{each.ip}:{each.port}" for each in sockets if each.ip != "127.0.0.1"}
    assert opened == {storage := s3["AWS_ENDPOINT_URL"], mlflow_server}

    with requests.Session() as stranger:
        stranger.trust_env = False
        assert stranger.get(f"{storage}/team").status_code == 403
        assert stranger.put(f"{storage}/team/file", data=b"x").status_code == 403
        assert stranger.post(storage, data={"Action": "CreateUser", "UserName": "x"}).status_code in (
            400,
            403,
        )
        api = f"{mlflow_server}/api/2.0"
        for path in "registered-models/create", "registered-models/alias", "users/create":
            assert stranger.post(f"{api}/mlflow/{path}", json={"name": "x"}).status_code == 401
        assert stranger.put(f"{api}/mlflow-artifacts/artifacts/file", data=b"x").status_code == 401
        login = tuple(servers.MLFLOW_LOGIN.values())
        assert stranger.post(f"{api}/mlflow/registered-models/create", json={"name": "x"}, auth=login).ok


def listening(process):
    with suppress(psutil.Error):  # socat's children come and go
        return [each.laddr for each in process.net_connections() if each.status == "LISTEN"]
    return []
