"""Real servers on loopback. S3 and MLflow take their arguments from infra/kubernetes."""

import os
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
import yaml
from support import ROOT

MANIFESTS = ROOT / "infra" / "kubernetes"
OUTSIDE = "127.0.0.2"  # stands in for 0.0.0.0, so that what a pod would open to others can be told apart
MLFLOW_LOGIN = {"MLFLOW_TRACKING_USERNAME": "admin", "MLFLOW_TRACKING_PASSWORD": secrets.token_hex(20)}
STARTED = {}  # from a program's name to its process


def program(name):
    debian = [str(folder) for folder in Path("/usr/lib/postgresql").glob("*/bin")]
    if found := shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian])):
        return found
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed: see .ci/run")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def container(name, number=0):
    _, workload = yaml.safe_load_all((MANIFESTS / f"{name}.yaml").read_text())
    return workload["spec"]["template"]["spec"]["containers"][number]


def on_loopback(arguments):
    return [each.replace("0.0.0.0", OUTSIDE) for each in arguments]


def answers(url, headers=None, context=None):
    with suppress(OSError):
        return urllib.request.urlopen(
            urllib.request.Request(url, None, headers or {}), None, 5, context=context
        )


@contextmanager
def running(command, ready, env=None, **options):
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, stdout=log, stderr=log, env=os.environ | (env or {}), start_new_session=True, **options
        )
        STARTED[Path(command[0]).name] = process
        try:
            deadline = time.monotonic() + 180
            while not ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    pytest.fail(f"{command[0]} did not start:\n{log.read()[-3000:]}")
                time.sleep(0.2)
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def seaweedfs(folder):
    """Yield the environment with which to reach it."""
    spec = container("s3")
    names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    own = [f"-{name}={port}" for name, port in ports.items()] + [f"-dir={folder}"]
    (port,) = free_ports(1)
    url = f"http://{OUTSIDE}:{port}"
    assert "-s3.port=8334" in spec["args"]
    forward = [
        each.replace(":8333", f":{port}").replace(":8334", f":{ports['s3.port']}")
        for each in on_loopback(container("s3", 1)["args"])
    ]
    keys = {"AWS_ACCESS_KEY_ID": secrets.token_hex(10), "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20)}
    probe = url + spec["readinessProbe"]["httpGet"]["path"]
    with (
        running([program("socat"), *forward], lambda: True),
        running(
            [program("weed"), *on_loopback(spec["args"]), *own], lambda: answers(probe), keys, cwd=folder
        ),
    ):
        (empty := folder / "no-profiles").touch()
        files = dict.fromkeys(["AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"], str(empty))
        yield keys | files | {"AWS_ENDPOINT_URL": url}


@contextmanager
def postgres():
    """Yield its port and password. It refuses to run as root."""
    (port,), password = free_ports(1), secrets.token_hex(20)
    with tempfile.TemporaryDirectory() as folder:
        options = {"cwd": folder}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            options["user"] = "nobody"
        Path(folder, "password").write_text(password)
        initdb = [
            program("initdb"),
            "-D",
            "db",
            "-U",
            "mlflow",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-N",
        ]
        subprocess.run(initdb, check=True, capture_output=True, **options)
        probe = [program("pg_isready"), "--quiet", "--host=127.0.0.1", f"--port={port}"]
        command = [program("postgres"), "-D", "db", "-h", "127.0.0.1", "-p", str(port), "-k", "", "-F"]
        with running(command, lambda: subprocess.run(probe).returncode == 0, **options):
            yield port, password


@contextmanager
def mlflow(s3, folder):
    """Yield its URL."""
    spec, (port,) = container("mlflow"), free_ports(1)
    url = f"http://{OUTSIDE}:{port}"
    with postgres() as (database, password):
        env = {each["name"]: each["value"] for each in spec["env"] if "value" in each} | s3
        store = env["MLFLOW_BACKEND_STORE_URI"].replace(
            "headpose-postgres/mlflow", f"127.0.0.1:{database}/postgres"
        )
        env |= {"MLFLOW_BACKEND_STORE_URI": store, "PGPASSWORD": password}
        env |= {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        env["MLFLOW_SERVER_ALLOWED_HOSTS"] += f",{OUTSIDE}:*"
        secret = MLFLOW_LOGIN | {"MLFLOW_FLASK_SERVER_SECRET_KEY": secrets.token_hex(20)}
        keys = {
            each["name"]: each.get("valueFrom", {}).get("secretKeyRef", {}).get("key") for each in spec["env"]
        }
        env |= {name: secret[key] for name, key in keys.items() if key in secret}
        command = [
            sys.executable,
            ROOT / "infra" / "start_mlflow.py",
            *on_loopback(spec["args"]),
            f"--port={port}",
        ]
        probe = url + spec["readinessProbe"]["httpGet"]["path"]
        with running(command, lambda: answers(probe), env, cwd=folder):
            yield url


def certificate(folder):
    """Return a self-signed certificate for 127.0.0.1, and its key."""
    files = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-out", files[0], "-keyout", files[1]]
    subprocess.run(command, check=True, capture_output=True)
    return files


@contextmanager
def kubernetes(folder):
    """Yield the kubectl command that reaches an API server with no nodes."""
    clients, peers, api = (f"127.0.0.1:{port}" for port in free_ports(3))
    (public, key), token = certificate(folder), secrets.token_hex(20)
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    etcd = [program("etcd"), f"--data-dir={folder}/etcd", f"--listen-peer-urls=http://{peers}"]
    etcd += [f"--listen-client-urls=http://{clients}", f"--advertise-client-urls=http://{clients}"]
    server = [program("kube-apiserver"), f"--etcd-servers=http://{clients}", "--token-auth-file=tokens.csv"]
    server += ["--bind-address=127.0.0.1", f"--secure-port={api.partition(':')[2]}"]
    server += ["--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none"]
    server += [f"--tls-cert-file={public}", f"--tls-private-key-file={key}", "--service-account-issuer=test"]
    server += [f"--service-account-key-file={public}", f"--service-account-signing-key-file={key}"]
    server += ["--service-cluster-ip-range=10.0.0.0/24"]
    ready = (
        f"https://{api}/readyz",
        {"Authorization": f"Bearer {token}"},
        ssl.create_default_context(cafile=public),
    )
    with (
        running(etcd, lambda: answers(f"http://{clients}/health")),
        running(server, lambda: answers(*ready), cwd=folder),
    ):
        login = [f"--server=https://{api}", f"--token={token}", f"--certificate-authority={public}"]
        yield [program("kubectl"), f"--kubeconfig={os.devnull}", f"--cache-dir={folder}/cache", *login]
