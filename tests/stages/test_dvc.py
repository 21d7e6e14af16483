"""What a change reruns, with real DVC, on a copy of the source that the tests may edit."""

import io
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, Workspace, read_heads, reword, succeed

from headpose.stages.forecast import Forecast

pytestmark = pytest.mark.cluster


def start_dvc(workspace, *arguments):
    variables = os.environ | {"PYTHONPATH": str(workspace.root.parent / "src"), "PYTHONUNBUFFERED": "1"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(
        ["dvc", *arguments],
        cwd=workspace.root,
        env=variables,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        **pipes,
    )


def dvc(workspace, *arguments, status=0):
    output, _ = (process := start_dvc(workspace, *arguments)).communicate()
    assert process.returncode == status, output
    return output


def ran(output):
    return set(re.findall(r"Running stage '(.*)'", output))


@pytest.fixture(scope="module")
def reproduced(tmp_path_factory, heads):
    folder = tmp_path_factory.mktemp("dvc")
    shutil.copytree(ROOT / "src", folder / "src")
    workspace = Workspace.create(folder / "it's a $(study)", heads)
    (data := workspace.root / "data/faces").mkdir(parents=True)
    table = read_heads(heads)[:120]
    table.assign(image=[Path(shutil.copy(image, data)).name for image in table.image]).to_csv(
        data / "labels.csv"
    )
    (workspace.root / "loss.py").write_text("from distances import l1\n")
    (workspace.root / "distances.py").write_text("def l1(a, b):\n    return (a - b).abs().sum((1, 2))\n")
    workspace.edit(
        {
            "datasets.mine.path": "data/faces/labels.csv",
            "datasets.unused": {"path": "nowhere"},
            "variants.own": {"loss": "loss.py:l1"},
            "grid.variants": ["small", "own"],
        }
    )
    dvc(workspace, "add", "data/faces")
    workspace.output = dvc(workspace, "repro")
    return workspace


@pytest.fixture
def changed(reproduced, tmp_path):
    shutil.copytree(reproduced.root.parent / "src", tmp_path / "src")
    return reproduced.copy(tmp_path / "project")


def stale_jobs(workspace, upto="plan"):
    dvc(workspace, "repro", upto)
    return {
        name
        for name in json.loads(dvc(workspace, "status", "--json"))
        if name.startswith(("train", "export", "evaluate"))
    }


def foreseen(workspace):
    """Return the stages that `headpose status` expects to run."""
    with tempfile.TemporaryDirectory() as scratch:
        pending = Forecast(workspace.project, workspace.study, Path(scratch)).pending
    return {"plan", "publish", *("@".join(filter(None, work)) for work in pending)}


def status(workspace):
    return succeed("status", cwd=workspace.root).out


def append(path, text="\nCHANGED = 1\n"):
    path.write_bytes(path.read_bytes() + text.encode())


def test_a_run_ends_with_the_results_and_a_rerun_does_nothing(reproduced):
    assert re.search(r"mine +own +0 +mine", reproduced.output) and "headpose ui" in reproduced.output
    columns = "protocol,variant,seed,dataset,n,coverage,yaw,pitch,roll,mae,geodesic,maev,people,arm,diverged"
    assert reproduced.report("results.csv").splitlines()[0] == columns
    store = reproduced.project.store_file.read_bytes()
    assert ran(dvc(reproduced, "repro")) == {"plan", "publish"}
    assert reproduced.project.store_file.read_bytes() == store


def test_dvc_shows_metrics_and_plots(reproduced):
    mae = pd.read_csv(reproduced.project.reports / "results.csv").mae[0]
    assert str(mae) in dvc(reproduced, "metrics", "show")
    dvc(reproduced, "plots", "show")
    assert "mine-own-0" in (reproduced.root / "dvc_plots/index.html").read_text()


def test_editing_a_plugins_helper_retrains_its_variant_alone(changed):
    (changed.root / "distances.py").write_text("def l1(a, b):\n    return (a - b).abs().amax((1, 2))\n")
    changed.edit({"defaults.device": "cpu"})
    stages = {f"{stage}@mine-own-0" for stage in ("train", "export", "evaluate")}
    assert foreseen(changed) == ran(dvc(changed, "repro")) == {"plan", *stages, "report", "publish"}


def test_status_says_what_an_edit_reruns_and_why_and_changes_no_file(changed, model):
    def files():
        return {path: path.stat().st_mtime_ns for path in changed.root.rglob("*")}

    assert status(changed).startswith("Nothing to run")
    changed.edit({"variants.small.epochs": 2, "variants.new": {}, "grid.variants": ["small", "own", "new"]})
    before, said = files(), status(changed)
    assert re.findall(r"^train +(\S+) .* (?:s|min)  (.*)", said, re.MULTILINE) == [
        ("mine-small-0", "epochs: 1 → 2"),
        ("mine-new-0", "it has no result yet"),
    ]
    assert "2 of 3 jobs would train" in said and "rough guess" not in said
    changed.edit({"variants.new.weights": str(model / "model.safetensors")})
    before |= {changed.project.params: changed.project.params.stat().st_mtime_ns}
    status(changed)
    assert files() == before


def test_status_follows_the_data_and_dvcs_cache(changed):
    shutil.rmtree(changed.project.model("mine-own-0"))
    assert "0 of 2 jobs would train" in (said := status(changed)) and "restore 1 stage" in said
    changed.edit({"datasets.more": {"render": {"count": 9}}, "protocols.mine.test": ["mine", "more"]})
    assert {name for name in foreseen(changed) if "-0" in name} == {
        "evaluate@mine-small-0",
        "evaluate@mine-own-0",
    }
    append(changed.root / "data/faces/head_7_0_0.jpg")
    assert "its data has changed" in (said := status(changed)) and "its training faces may change" in said


def test_status_scales_this_machines_times_to_a_longer_training(changed):
    history = pd.read_csv(changed.project.history("mine-small-0"))
    changed.edit(
        {"variants.small.epochs": round(6 * 86_400 / history.seconds[0]), "grid.variants": ["small"]}
    )
    for path in changed.project.cache.glob("timings/*own*"):
        path.unlink()
    assert "about 6.0 days with `dvc repro`" in status(changed)


def test_dvc_shows_an_edited_setting(changed):
    changed.edit({"defaults.turn": 7})
    assert {"changed deps": {"params.yaml": {"defaults": "modified"}}} in json.loads(
        dvc(changed, "status", "--json")
    )["plan"]
    assert re.search(r"defaults.turn +25 +7", dvc(changed, "params", "diff"))


def test_a_setting_changed_back_is_restored_and_force_retrains(changed):
    for epochs, trains in (2, True), (1, False):
        changed.edit({"variants.small.epochs": epochs})
        expected = foreseen(changed)
        assert ran(dvc(changed, "repro")) == expected and ("train@mine-small-0" in expected) == trains
    assert ran(dvc(changed, "repro", "--force", "--single-item", "train@mine-small-0")) == {
        "train@mine-small-0"
    }


def test_a_setting_makes_only_its_variant_stale_and_moving_the_data_none(changed):
    changed.edit({"variants.small.epochs": 2, "datasets.mine.path": "moved/labels.csv"})
    (changed.root / "data/faces").rename(changed.root / "moved")
    assert stale_jobs(changed, "split") == {"train@mine-small-0", "export@mine-small-0"}


def test_comments_and_the_reports_code_retrain_nothing_and_the_training_code_everything(changed):
    package = changed.root.parent / "src/headpose"
    append(package / "evaluation/report/templates/index.html")
    reword(package)
    assert stale_jobs(changed) == set()
    assert "report" in dvc(changed, "status", "report")
    append(package / "training/augmentation.py")
    assert stale_jobs(changed) == {"train@mine-small-0", "train@mine-own-0"}


def test_a_test_image_only_rescores_and_a_training_image_retrains(changed):
    for path in changed.root.glob("data/faces/head_7_1_*.jpg"):
        append(path)
    assert stale_jobs(changed, "split") == {"evaluate@mine-small-0", "evaluate@mine-own-0"}
    append(changed.root / "data/faces/head_7_0_0.jpg")
    assert stale_jobs(changed, "split") >= {"train@mine-small-0", "train@mine-own-0"}


def interrupt(workspace, stage, how):
    """Start `dvc repro`, and signal it and its stage once the stage is under way. Return what it said."""
    with start_dvc(workspace, "repro") as process:
        for line in process.stdout:
            if line.startswith(f"> headpose stage {stage}"):
                time.sleep(0.2 if stage == "plan" else 0.5)  # later, it could hit DVC as it writes its lock
                os.killpg(process.pid, how)
                return process.stdout.read()
    pytest.fail(f"{stage} did not run")


def test_a_kill_in_any_stage_or_ctrl_c_changes_no_result(reproduced, changed):
    changed.edit({"grid.variants": ["small"]})
    for folder in "work", "runs", "reports", ".dvc/cache":
        shutil.rmtree(changed.root / folder)
    assert "Traceback" not in interrupt(changed, "prepare", signal.SIGINT)
    for stage in (
        "plan",
        "prepare mine",
        "validate mine",
        "split",
        "train",
        "export",
        "evaluate",
        "report",
        "publish",
    ):
        interrupt(changed, stage, signal.SIGKILL)
    dvc(changed, "repro")
    assert changed.report("results.csv").splitlines() == reproduced.report("results.csv").splitlines()[:2]
    assert (
        changed.mlflow.get_model_version_by_alias("headpose-mine", "champion").tags["job"] == "mine-small-0"
    )


def test_an_experiment_logs_its_run_and_promotes_nothing(reproduced, tmp_path):
    shutil.copytree(reproduced.root.parent / "src", tmp_path / "src")
    study = Workspace(shutil.copytree(reproduced.root, tmp_path / "project"))
    for command in (
        "config user.name test",
        "config user.email test@localhost",
        "add -A",
        "commit -qm results",
    ):
        subprocess.run(["git", *command.split()], cwd=study.root, check=True)
    for place, epochs in ([], 9), (["--temp"], 2):
        assert "promotes nothing" in dvc(
            study, "exp", "run", *place, "-S", f"defaults.epochs={epochs}", "-S", "grid.variants=[small]"
        )
    assert len(study.mlflow.search_model_versions()) == 1
    runs = study.mlflow.search_runs(["1"], "tags.`dvc.experiment` = 'true'")
    shown = pd.read_csv(io.StringIO(dvc(study, "exp", "show", "--csv"))).dropna(subset="Experiment")
    logged = {int(run.data.params["epochs"]): run.data.metrics["mine_mae"] for run in runs}
    assert dict(zip(shown["defaults.epochs"], shown["mine-small-0.mine.mae"], strict=True)) == logged
    assert set(logged) == {2, 9}
    assert "new champion" in dvc(study, "repro")


def test_a_second_run_in_the_same_folder_is_turned_away(changed):
    changed.edit({"variants.small.epochs": 2, "grid.variants": ["small"]})
    with start_dvc(changed, "repro", "train") as first:
        next(line for line in first.stdout if line.startswith("> headpose stage train"))
        time.sleep(0.5)
        os.killpg(first.pid, signal.SIGSTOP)  # hold it in the middle of training
        try:
            said = dvc(changed, "repro", status=255)
        finally:
            os.killpg(first.pid, signal.SIGCONT)
        first.communicate()
    assert "is busy" in said and first.returncode == 0
    assert len(pd.read_csv(changed.project.history("mine-small-0"))) == 2
