"""Against a real SQLite store."""

import base64
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from unittest import mock

import mlflow
import pandas as pd
import pytest
from support import Workspace, fail, read_heads, succeed

from headpose.inference.card import model_hash
from headpose.study.params import load_plan

NAME = "headpose-mine"


def runs(workspace):
    experiment = workspace.mlflow.get_experiment_by_name("headpose").experiment_id
    return sorted(workspace.mlflow.search_runs([experiment]), key=lambda run: run.info.run_name)


def champion(workspace):
    return workspace.mlflow.get_model_version_by_alias(NAME, "champion")


def counts(workspace):
    return len(runs(workspace)), len(workspace.mlflow.search_model_versions())


def publish_only(workspace, variant):
    workspace.edit({"grid.variants": [variant]})
    return workspace.publish()


def check_the_store_shows_the_files(workspace):
    parent, brief, small = runs(workspace)
    row = pd.read_csv(workspace.project.reports / "results.csv").iloc[0]
    history = pd.read_csv(workspace.project.history("mine-small-0"))
    curve = workspace.mlflow.get_metric_history(small.info.run_id, "val_geodesic")
    assert [point.value for point in sorted(curve, key=lambda point: point.step)] == pytest.approx(
        history.val_geodesic
    )
    assert (small.info.run_name, small.info.status) == ("mine-small-0", "FINISHED")
    assert (
        small.data.tags["mlflow.parentRunId"] == brief.data.tags["mlflow.parentRunId"] == parent.info.run_id
    )
    assert small.data.tags["mlflow.source.git.commit"] == workspace.project.commit()
    assert (small.data.params["epochs"], small.data.metrics["mine_mae"]) == ("25", row.mae)
    assert "system/process_memory_megabytes" in small.data.metrics
    assert {each.tags[0].value for each in small.inputs.dataset_inputs} == {
        "training",
        "validation",
        "testing",
    }
    assert "index.html" in [file.path for file in workspace.mlflow.list_artifacts(parent.info.run_id)]
    assert champion(workspace).run_id == small.info.run_id and "Licence" in champion(workspace).description


def test_a_run_fills_the_store(finished):
    check_the_store_shows_the_files(finished)


def test_a_deleted_store_is_restored_without_training(workspace):
    workspace.stage("publish")
    check_the_store_shows_the_files(workspace)


def test_promotion_and_rollback(workspace):
    publish_only(workspace, "brief")
    assert "new champion" in publish_only(workspace, "small")
    assert "does not beat" in publish_only(workspace, "brief")
    assert champion(workspace).tags["job"] == "mine-small-0"
    assert counts(workspace) == (3, 2)  # there and back again added nothing

    succeed("rollback", cwd=workspace.root)
    assert "pinned" in publish_only(workspace, "small")
    assert champion(workspace).tags["job"] == "mine-brief-0"
    assert "no version 9" in fail("rollback", "--to=9", cwd=workspace.root)
    succeed("rollback", "--unpin", cwd=workspace.root)
    workspace.stage("publish")
    assert champion(workspace).tags["job"] == "mine-small-0"


def test_an_unchanged_publish_does_not_open_mlflow_and_one_after_any_edit_to_the_store_does(workspace):
    publish_only(workspace, "brief")
    assert "new champion" in publish_only(workspace, "small")
    with mock.patch("headpose.stages.registration.open_store", side_effect=AssertionError):
        assert "version 2 (mine-small-0) is the champion" in workspace.stage("publish").out
    workspace.mlflow.delete_registered_model_alias(NAME, "champion")
    workspace.stage("publish")
    assert champion(workspace).version == 2


def test_another_projects_name_is_refused(workspace):
    workspace.mlflow.create_registered_model(NAME)
    assert "belongs to another project" in workspace.failing_stage("publish")
    assert counts(workspace) == (0, 0)


def test_a_server_that_is_down_loses_no_work(workspace, monkeypatch):
    shutil.rmtree(workspace.root / "runs/mine-brief-0")
    with socket.socket() as closed, monkeypatch.context() as patch:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        patch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        assert "training goes on" in workspace.stage("train", "mine-brief-0").err
        for stage in "export", "evaluate":
            workspace.stage(stage, "mine-brief-0")
        assert "The files are safe" in workspace.failing_stage("publish")
    workspace.stage("publish")
    check_the_store_shows_the_files(workspace)


def test_a_corrected_licence_reaches_the_card_without_training(workspace):
    before = workspace.planned()
    workspace.edit({"datasets.mine.licence": "CC BY 4.0"})
    after = workspace.planned()
    assert {work.split()[0] for work in before if before[work] != after[work]} == {"export"}
    for job in "mine-small-0", "mine-brief-0":
        workspace.stage("export", job)
        workspace.stage("evaluate", job)
    workspace.publish()
    assert "Licence: `CC BY 4.0`" in champion(workspace).description and "CC BY 4.0" in workspace.report()


def test_a_moved_project_has_its_champion_and_a_copy_writes_only_to_itself(workspace, tmp_path, heads):
    publish_only(workspace, "brief")
    image = read_heads(heads).image[0]
    rows = succeed("predict", f"models:/{NAME}@champion", image, "--cropped", cwd=workspace.root).out
    moved = Workspace(workspace.root.rename(tmp_path / "50% moved"))
    assert succeed("predict", f"models:/{NAME}@champion", image, "--cropped", cwd=moved.root).out == rows

    copy, before = Workspace(moved.root.copy(tmp_path / "copied")), set(moved.root.glob("mlruns/**/*"))
    assert "new champion" in publish_only(copy, "small")
    assert set(moved.root.glob("mlruns/**/*")) == before
    shutil.rmtree(moved.root)
    assert succeed("predict", f"models:/{NAME}/1", image, "--cropped", cwd=copy.root).out == rows
    assert "index.html" in [file.path for file in copy.mlflow.list_artifacts(runs(copy)[0].info.run_id)]


def test_an_alias_that_moves_after_the_plan_changes_nothing(workspace, tmp_path):
    workspace.publish()
    other = workspace.copy(tmp_path / "other")
    other.edit({"name": "other", "variants.brief.init_from": f"models:/{NAME}@champion"})
    os.environ["MLFLOW_TRACKING_URI"] = workspace.project.default_store
    other.train("mine-brief-0")
    weights = other.project.weights("mine-brief-0") / "model.safetensors"
    expected = weights.read_bytes()
    workspace.mlflow.delete_registered_model_alias(NAME, "champion")
    other.stage("train", "mine-brief-0")
    assert weights.read_bytes() == expected


def test_a_project_that_starts_from_its_own_champion_settles_until_its_data_changes(workspace, heads):
    publish_only(workspace, "brief")
    workspace.edit({"variants.tuned": {"epochs": 4, "init_from": f"models:/{NAME}@champion"}})
    workspace.edit({"grid.variants": ["tuned"]})
    before = workspace.planned()
    workspace.train("mine-tuned-0")
    assert "new champion" in workspace.publish()
    assert workspace.planned() == before
    workspace.use_labels(read_heads(heads)[:-1])
    assert workspace.planned()["train mine-tuned-0"] != before["train mine-tuned-0"]
    (start,) = load_plan(workspace.project).models.values()
    assert model_hash(workspace.root / start.folder) == model_hash(workspace.project.model("mine-tuned-0"))


def test_a_version_carries_only_what_prediction_needs_and_leaves_the_process_alone(finished, heads):
    mlflow.set_tracking_uri(finished.project.default_store)
    (code,) = finished.root.glob("mlruns/models/*/artifacts/code/headpose")
    assert {path.name for path in code.glob("[a-z]*")} == {"errors.py", "geometry", "inference", "storage"}
    before = sys.modules["headpose.inference.estimator"], list(sys.path)
    served = mlflow.pyfunc.load_model(f"models:/{NAME}@champion")
    image = Path(read_heads(heads).image[0]).read_bytes()
    assert len(served.predict(pd.DataFrame({"image": [image]}), {"cropped": True})) == 1
    assert (sys.modules["headpose.inference.estimator"], sys.path) == before


def test_no_face_reaches_mlflow_or_git(finished):
    faces = re.findall(r"data:image/jpeg;base64,([^\"]+)", finished.report("faces.html"))
    assert len(faces) == 12 and base64.b64decode(faces[0]).startswith(b"\xff\xd8\xff")
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for_git = [
        finished.root / name
        for name in subprocess.check_output(listing, cwd=finished.root, text=True).splitlines()
    ]
    shared = [
        *for_git,
        finished.project.store_file,
        *filter(lambda path: path.is_file(), finished.root.glob("mlruns/**/*")),
    ]
    assert {"index.html", "model.onnx", "mlflow.db"} <= {path.name for path in shared}
    picture = re.compile(rb"JFIF\0|\x89PNG\r\n|base64,(/9j/|iVBOR)")
    assert [path for path in shared if picture.search(path.read_bytes())] == []
