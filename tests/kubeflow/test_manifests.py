import json
import subprocess
import urllib.error
import urllib.request

import pytest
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
    assert services["mlflow"]["command"] == servers.container("mlflow")["args"]


def test_secrets_are_private_and_never_overwritten(credentials):
    before = credentials.read_text()
    assert call(ROOT / "infra" / "new-secrets.sh", credentials).returncode != 0
    assert (credentials.read_text(), credentials.stat().st_mode & 0o777) == (before, 0o600)


def test_s3_turns_a_stranger_away(s3):
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.urlopen(f"{s3['AWS_ENDPOINT_URL']}/team")
