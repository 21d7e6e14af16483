"""One study, through `dvc repro` and through the compiled pipeline on S3 and on MLflow with PostgreSQL."""

import os
import re
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from driving import run_pipeline, shell, with_own_data
from mlflow import MlflowClient

from headpose.stages.table import STAGES
from headpose.storage.buckets import Bucket

pytestmark = pytest.mark.cluster

FLAKY_LOSS = """
import os
from headpose.models.losses import LOSSES


def loss(predicted, true):
    if "BREAK" in os.environ:
        raise RuntimeError("out of luck")
    return LOSSES["l2"](predicted, true)
"""
COMMIT = "git add -A && git -c user.name=test -c user.email=test@localhost commit -qm results"


@pytest.fixture(scope="module")
def laptop(tmp_path_factory, heads, s3):
    study = with_own_data(tmp_path_factory.mktemp("laptop") / "study", heads, 160)
    (study.root / "flaky.py").write_text(FLAKY_LOSS)
    study.edit({"variants.flaky": {"loss": "flaky.py:loss"}, "grid.variants": ["flaky", "small"]})
    shell(study.root, "dvc remote add -d data s3://team/dvc && dvc add data/labels.csv data/images")
    shell(study.root, f"dvc repro && dvc push && {COMMIT}", s3)
    return study


def clone(study, folder):
    shell(folder, f"git clone -q '{study.root}' clone")
    return folder / "clone"


@pytest.fixture(scope="module")
def cluster(laptop, tmp_path_factory, s3, mlflow_server):
    """Three runs from a clone that has no data: with a broken job, mended, and unchanged."""
    root, client = (
        clone(laptop, tmp_path_factory.mktemp("cluster")),
        MlflowClient(mlflow_server, mlflow_server),
    )
    shutil.rmtree(root / "reports")
    env = s3 | {"HEADPOSE_SHELF": "s3://team/shelf", "MLFLOW_TRACKING_URI": mlflow_server}
    name = laptop.study.name

    def run(**changes):
        outcome = run_pipeline(root, env | changes)
        assert (root / "reports" / "results.csv").exists(), outcome.err[-5000:]
        return SimpleNamespace(
            **outcome._asdict(),
            trained=set(re.findall(r"train (\S+): done", outcome.err)),
            executed=[
                name for name in re.findall(r"Executing task .*?'([a-z]+)", outcome.err) if name in STAGES
            ],
            results=(root / "reports" / "results.csv").read_text(),
            page=(root / "reports" / "index.html").read_text(),
            versions=client.search_model_versions(f"name = '{name}-mine'"),
            runs={
                run.info.run_id
                for run in client.search_runs([client.get_experiment_by_name(name).experiment_id])
            },
        )

    return SimpleNamespace(
        root=root, env=env, client=client, run=run, broken=run(BREAK="1"), mended=run(), again=run()
    )


def test_a_second_machine_pulls_and_trains_nothing(laptop, tmp_path, s3):
    root = clone(laptop, tmp_path)
    log = shell(root, "dvc pull && dvc repro", s3)
    assert re.findall(r"Running stage '(.*)'", log) == ["plan", "publish"]


def test_a_failed_job_fails_the_run_by_name_and_spares_the_others(cluster):
    broken = cluster.broken
    assert (broken.status, broken.out, broken.versions) == (1, "", [])
    assert "error: Job mine-flaky-0 failed: RuntimeError: out of luck" in broken.err.splitlines()[-2]
    assert "out of luck" in broken.page
    assert [line.split(",")[1] for line in broken.results.splitlines()] == ["variant", "small"]


def test_the_next_run_repeats_only_that_job(cluster):
    assert cluster.mended.status == 0, cluster.mended.err[-5000:]
    assert (cluster.broken.trained, cluster.mended.trained) == ({"mine-small-0"}, {"mine-flaky-0"})
    assert cluster.mended.executed == ["plan", "train", "export", "evaluate", "report", "publish"]


def test_the_results_and_the_champion_are_those_of_dvc_repro(cluster, laptop):
    assert cluster.mended.results == laptop.report("results.csv")
    name = f"{laptop.study.name}-mine"
    here, there = (
        each.get_model_version_by_alias(name, "champion") for each in (laptop.mlflow, cluster.client)
    )
    same = "job", "headpose.fingerprint", "headpose.network"  # the card also names the commit, which differs
    assert [here.tags[key] for key in same] == [there.tags[key] for key in same]
    commit = cluster.client.get_run(there.run_id).data.tags["mlflow.source.git.commit"]
    assert commit == shell(cluster.root, "git rev-parse HEAD").strip()
    score = shell(laptop.root, f"headpose score models:/{name}@champion data/labels.csv", cluster.env)
    assert '"geodesic"' in score


def test_an_unchanged_run_comes_from_the_cache_and_registers_nothing(cluster):
    assert (cluster.again.status, cluster.again.executed) == (0, ["plan", "publish"])
    assert [each.version for each in cluster.again.versions] == ["1"]
    assert cluster.again.runs == cluster.mended.runs
    assert len(cluster.again.runs) == 3  # the study and its two jobs


def test_no_face_or_credential_is_shown_or_uploaded(cluster, s3):
    artifacts = [path for path in (cluster.root / ".cache/kubeflow/artifacts").rglob("*") if path.is_file()]
    assert {"model.onnx", "page", "metrics"} <= {path.name for path in artifacts}
    for path in artifacts:
        assert not re.search(
            rb"JFIF|image/jpeg|PAR1", path.read_bytes()[:2_000_000] * (path.suffix != ".onnx")
        ), path
    os.environ.update(s3)
    entries = Bucket("s3://team/shelf/runs/report")
    (entry,) = (entries.read(name) for name in entries.names())
    assert b"index.html" in entry and b"faces.html" not in entry
    assert s3["AWS_SECRET_ACCESS_KEY"] not in cluster.broken.err + cluster.mended.err


def test_changed_data_misses_the_cache(cluster, laptop, tmp_path, s3):
    """The change is to the test labels alone, so the models stand and the scores move."""
    editor = clone(laptop, tmp_path)
    shell(editor, "dvc pull data/labels.csv", s3)
    table = pd.read_csv(path := editor / "data" / "labels.csv", dtype=str)
    table.loc[table.split == "test", "roll"] = "3.5"
    table.to_csv(path, index=False)
    shell(editor, "dvc add data/labels.csv && dvc push data/labels.csv", s3)
    shutil.copy(editor / "data" / "labels.csv.dvc", cluster.root / "data")
    changed = cluster.run()
    assert changed.status == 0, changed.err[-5000:]
    assert "faces kept" in changed.err
    assert changed.results != cluster.again.results
    assert changed.trained == set()


def test_run_needs_no_service_and_no_dvc_command(tmp_path, heads, laptop):
    """It fine-tunes, so that a model folder travels too."""
    study = with_own_data(tmp_path / "a study", heads, 160)
    shutil.copytree(laptop.project.model("mine-small-0"), study.root / "start")
    study.edit({"variants.small.init_from": "start"})
    outcome = run_pipeline(study.root, {})
    assert outcome.status == 0, outcome.err[-5000:]
    assert "version 1 (mine-small-0) is the champion" in outcome.out
    assert "image/jpeg" in study.report("faces.html")
    assert '"geodesic"' in shell(
        study.root, f"headpose score models:/{study.study.name}-mine@champion data/labels.csv"
    )
