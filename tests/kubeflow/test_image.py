"""The images that `make images` builds, run by buildah."""

import json
import subprocess
from contextlib import contextmanager
from graphlib import TopologicalSorter

import pytest
from driving import Compiled, shell, with_own_data
from servers import MLFLOW_LOGIN, program

pytestmark = pytest.mark.image


@contextmanager
def container(target, *volumes, env=None):
    """Yield a function that runs a command as the image's own user."""
    name = shell(".", f"{program('buildah')} from --pull-never localhost/headpose-{target}").strip()
    options = [f"--volume={folder}:/shared" for folder in volumes]
    options += [f"--env={key}={value}" for key, value in (env or {}).items()]

    def run(*command):
        done = subprocess.run(
            ["buildah", "run", "--isolation=chroot", *options, name, "--", *command],
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    try:
        assert run("id", "-u") == "10001\n"
        yield run
    finally:
        shell(".", f"buildah rm {name}")


def arguments(pipeline, title, answer):
    if title == "plan":
        return {"data_version": "", "settings": ""}
    runs, name = json.loads(answer), pipeline.names[title]
    return {"name": name, "run": runs[title] if title in runs else json.loads(runs[name])[title.split()[0]]}


def command_of(pipeline, title, runs):
    """Fill in a task's command as Kubeflow's launcher does."""

    def artifacts(definitions):
        return {
            name: {"artifacts": [{"name": name, "uri": f"/shared/{name}", "type": each["artifactType"]}]}
            for name, each in definitions.get("artifacts", {}).items()
        }

    component = pipeline.spec["components"][pipeline.tasks[title]["componentRef"]["name"]]
    inputs, outputs = component["inputDefinitions"], component.get("outputDefinitions", {})
    given = {
        "inputs": {
            "parameterValues": pipeline.constants(title) | arguments(pipeline, title, runs),
            "artifacts": artifacts(inputs),
        },
        "outputs": {
            "artifacts": artifacts(outputs),
            "parameters": {name: {"outputFile": f"/shared/{name}"} for name in outputs.get("parameters", {})},
            "outputFile": "/shared/output.json",
        },
    }
    spec = pipeline.container(title)
    return [json.dumps(given) if each == "{{$}}" else each for each in spec["command"] + spec["args"]]


@pytest.fixture(scope="module")
def shared(tmp_path_factory, heads, s3, mlflow_server):
    """What is left by every task of a compiled pipeline, each run inside the image."""
    study = with_own_data(tmp_path_factory.mktemp("image") / "study", heads, 160)
    shell(
        study.root,
        "dvc remote add -d data s3://team/dvc && dvc add data/labels.csv data/images && dvc push",
        s3,
    )
    pipeline, folder = Compiled.of(study.root, "--cpu"), tmp_path_factory.mktemp("shared")
    folder.chmod(0o777)
    env = {f"HEADPOSE_{name}": value for name, value in s3.items()} | MLFLOW_LOGIN  # as a pod has them
    env |= {"HEADPOSE_SHELF": "s3://team/shelf", "MLFLOW_TRACKING_URI": mlflow_server}
    with container("pipeline", folder, env=env | {"AWS_EC2_METADATA_DISABLED": "true"}) as run:
        answer = None
        for title in TopologicalSorter(pipeline.upstream).static_order():
            (folder / f"{title}.log").write_text(run(*command_of(pipeline, title, answer)))
            answer = answer or json.loads((folder / "output.json").read_text())["parameterValues"]["Output"]
    return folder


def test_the_compiled_commands_make_a_champion_without_root(shared):
    assert "version 1 (mine-small-0) is the champion" in (shared / "publish.log").read_text()
    assert (shared / "results").stat().st_uid == 10001


def test_the_slim_image_predicts_without_torch(shared, heads):
    (shared / "face.jpg").write_bytes(next(heads.parent.glob("*.jpg")).read_bytes())
    with container("slim", shared) as run:
        rows = run("headpose", "predict", "/shared/model", "/shared/face.jpg", "--cropped").splitlines()
        installed = run("sh", "-c", "ls /opt/venv/lib/*/site-packages").split()
    assert [row.partition(",")[0] for row in rows] == ["source", "/shared/face.jpg"]
    assert not {"torch", "mlflow", "pandas"} & {*installed}


def test_the_mlflow_image_makes_its_bucket_and_starts_the_server(s3):
    with container("mlflow", env=s3 | {"MLFLOW_ARTIFACTS_DESTINATION": "s3://fresh/mlflow"}) as run:
        assert "--backend-store-uri" in run("python", "/opt/headpose/start_mlflow.py", "--help")
        assert "fresh" in run(
            "python", "-c", "import boto3, flask_wtf, psycopg2; print(boto3.client('s3').list_buckets())"
        )
