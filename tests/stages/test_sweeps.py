"""A sweep through the stages, in which one arm diverges."""

import os
import subprocess

import pandas as pd
import pytest
from support import NAN_LOSS, succeed

from headpose.inference.card import Card
from headpose.stages.gather import gather

LOSSES = ["geodesic", "nan.py:loss"]


@pytest.fixture(scope="module")
def swept(finished, tmp_path_factory):
    study = finished.copy(tmp_path_factory.mktemp("sweep") / "study")
    (study.root / "nan.py").write_text(NAN_LOSS)
    sweep = {"loss": LOSSES, "extra_data": [[], ["more"]], "backbone_lr+head_lr": [0.004]}
    study.edit({"datasets.more": {"render": {"count": 24, "seed": 1}, "check_geometry": False}})
    study.edit({"grid.variants": ["brief"], "grid.sweep": sweep})
    study.stage("plan")
    for stage in "prepare", "validate":
        study.stage(stage, "more")
    study.train(*(job.name for job in study.study.jobs))
    study.output = study.publish()
    return study


def test_swept_values_are_columns_and_a_diverged_job_has_a_row_without_errors(swept):
    table = pd.read_csv(swept.project.reports / "results.csv")
    assert table[["variant", "loss", "extra_data", "head_lr", "diverged"]].to_numpy().tolist() == [
        ["brief", loss, extra, 0.004, loss != "geodesic"] for loss in LOSSES for extra in ("[]", "[more]")
    ]
    assert list(table.mae.isna()) == list(table.diverged) and table.arm.is_unique
    assert swept.output.count(" diverged: ") == 2 and "is the champion" in swept.output


def test_each_arm_trains_on_its_own_extra_data(swept):
    cards = [Card.load(swept.project.model(job.name)) for job in swept.study.jobs[:2]]
    assert [list(card.data) for card in cards] == [["mine"], ["mine", "more"]]
    assert cards[0].files["model.safetensors"] != cards[1].files["model.safetensors"]


def test_mlflow_has_a_run_for_each_job_with_its_swept_values(swept):
    swept.publish()
    runs = swept.mlflow.search_runs(["1"], "tags.in_grid = 'true' and params.head_lr = '0.004'")
    assert sorted(
        (run.data.params["loss"], run.info.status, "diverged" in run.data.tags) for run in runs
    ) == [
        *[("geodesic", "FINISHED", False)] * 2,
        *[("nan.py:loss", "FAILED", True)] * 2,
    ]
    assert len(swept.mlflow.search_runs(["1"])) == 1 + 4


def test_a_study_in_which_all_diverge_is_published_without_a_champion(swept, tmp_path):
    study = swept.copy(tmp_path / "study")
    study.edit({"grid.sweep.loss": LOSSES[1:]})
    assert "every job diverged" in study.publish()
    assert not study.mlflow.search_model_versions()


def test_a_divergence_is_not_taken_for_the_result_of_other_code(swept, tmp_path):
    study, job = swept.copy(tmp_path / "study"), swept.study.jobs[2].name
    (study.root / "nan.py").write_text(NAN_LOSS.replace('float("nan")', "1"))
    study.stage("plan")
    assert job in gather(study.project, study.study).unfinished
    study.train(job)
    assert job in [each.job.name for each in gather(study.project, study.study).done]


def test_dvc_stops_at_a_stale_list_of_jobs_until_it_is_renewed(workspace):
    os.environ["DVC_STAGE"] = "plan"
    original = workspace.project.pipeline.read_text()
    workspace.edit({"grid.sweep": {"head_lr": [1e-5, 0.004]}})
    assert "Run: headpose run" in workspace.failing_stage("plan")
    succeed("upgrade", cwd=workspace.root)
    workspace.stage("plan")
    listed = subprocess.check_output(["dvc", "stage", "list", "--name-only"], cwd=workspace.root, text=True)
    trained = [name.removeprefix("train@") for name in listed.split() if name.startswith("train@")]
    assert trained == [job.name for job in workspace.study.jobs]
    workspace.edit({"grid.sweep": {}})
    assert "Run: headpose run" in workspace.failing_stage("plan")
    succeed("upgrade", cwd=workspace.root)
    assert workspace.project.pipeline.read_text() == original
