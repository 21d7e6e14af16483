"""What a change reruns, with real DVC, on a copy of the source that the tests may edit."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from support import ROOT, Workspace, read_heads


def dvc(workspace, *arguments, status=0):
    source = {"PYTHONPATH": str(workspace.root.parent / "src")}
    done = subprocess.run(
        ["dvc", *arguments], cwd=workspace.root, env=os.environ | source, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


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
    (workspace.root / "loss.py").write_text(
        "def l1(predicted, true):\n    return (predicted - true).abs().sum((1, 2))\n"
    )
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
        if name.startswith(("train", "evaluate"))
    }


def append(path, text="\n# changed\n"):
    path.write_bytes(path.read_bytes() + text.encode())


def test_a_run_ends_with_the_results_and_a_rerun_does_nothing(reproduced):
    assert re.search(r"mine +own +0 +mine", reproduced.output) and "headpose ui" in reproduced.output
    columns = "protocol,variant,seed,dataset,n,coverage,yaw,pitch,roll,mae,geodesic,maev"
    assert reproduced.report("results.csv").splitlines()[0] == columns
    store = reproduced.project.store_file.read_bytes()
    assert ran(dvc(reproduced, "repro")) == {"plan", "publish"}
    assert reproduced.project.store_file.read_bytes() == store


def test_dvc_shows_metrics_and_plots(reproduced):
    mae = pd.read_csv(reproduced.project.reports / "results.csv").mae[0]
    assert str(mae) in dvc(reproduced, "metrics", "show")
    dvc(reproduced, "plots", "show")
    assert "mine-own-0" in (reproduced.root / "dvc_plots/index.html").read_text()


def test_editing_a_loss_retrains_its_variant_alone(changed):
    append(changed.root / "loss.py")
    changed.edit({"defaults.device": "cpu"})
    assert ran(dvc(changed, "repro")) == {
        "plan",
        "train@mine-own-0",
        "evaluate@mine-own-0",
        "report",
        "publish",
    }


def test_a_setting_makes_only_its_variant_stale_and_moving_the_data_none(changed):
    changed.edit({"variants.small.epochs": 2, "datasets.mine.path": "moved/labels.csv"})
    (changed.root / "data/faces").rename(changed.root / "moved")
    assert stale_jobs(changed, "split") == {"train@mine-small-0"}


def test_the_reports_code_retrains_nothing_and_the_training_code_everything(changed):
    package = changed.root.parent / "src/headpose"
    append(package / "evaluation/report/templates/index.html")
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
