"""What the last release stored, made here by its own code and locked libraries, opens whole."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import mlflow
import pandas as pd
import pytest
from support import ROOT, TINY, TINY_NETWORK, UV, Workspace, fail, read_heads, succeed

from headpose import load
from headpose.geometry.crop import BOX, Crop
from headpose.geometry.rotations import AXES
from headpose.inference import pixels
from headpose.inference.arrays import as_rgb
from headpose.rendering.scene import render_pose

pytestmark = pytest.mark.cluster

RELEASE, NAME = "c0b9f3a", "headpose-mine"
OWN_STAGE = "\n  mine:  # the user's own\n    cmd: echo done\n"


def call(folder, *command, **env):
    done = subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def is_bright(face):
    return (
        pixels.gain(Crop(32, 1.15, 0.05)(as_rgb(face.image, None), face[BOX].to_numpy(float)) // 5 * 4) == 1
    )


@pytest.fixture(scope="module")
def released(tmp_path_factory, heads):
    """A project with two versions, rolled back to the first, and each version's poses."""
    code, root = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("old") / "study"
    call(ROOT, "git", "archive", f"--output={code}/release.tar", RELEASE)
    call(code, "tar", "xf", "release.tar")
    sync = ["sync", "--locked", "--no-dev", "--python", sys._base_executable]
    call(code, UV, *sync, UV_SYSTEM_CERTS="true", UV_PROJECT_ENVIRONMENT=str(code / ".venv"))
    path = f"{code}/.venv/bin{os.pathsep}{os.environ['PATH']}"

    faces = read_heads(heads).dropna()[:24]
    faces = faces[[is_bright(face) for _, face in faces.iterrows()]]  # a dark one is now lit first
    faces.to_csv(boxes := code / "boxes.csv")
    read_heads(heads)[:200].drop(columns=["subject", "split"]).to_csv(
        labels := code / "labels.csv", index=False
    )
    changes = [f"--set={change}" for change in TINY if "self_framing" not in change]
    call(code, "headpose", "init", root, "--study=own-data", f"--data=mine={labels}", *changes, PATH=path)
    (root / "networks.py").write_text(TINY_NETWORK)
    for epochs in 1, 8:
        Workspace(root).edit({"defaults.epochs": epochs})
        call(root, "dvc", "repro", PATH=path)
    call(root, "headpose", "rollback", PATH=path)
    Workspace(root).mlflow.set_registered_model_alias(NAME, "staging", "2")
    with (root / "dvc.yaml").open("a") as file:
        file.write(OWN_STAGE)
    inputs = [*faces.image, "--boxes", boxes]
    poses = [
        call(root, "headpose", "predict", f"models:/{NAME}/{each}", *inputs, PATH=path) for each in (1, 2)
    ]
    hidden = root.rename(root.with_name("hidden"))  # so that every copy is of a project that has moved
    return SimpleNamespace(root=hidden, inputs=inputs, poses=list(map(angles, poses)), faces=faces)


@pytest.fixture
def old(released, tmp_path):
    return Workspace(shutil.copytree(released.root, tmp_path / "study"))


def angles(rows):
    return pd.read_csv(io.StringIO(rows))[AXES].to_numpy()


def check_whole(old, released):
    for model, version in ("/1", 0), ("/2", 1), ("@champion", 0), ("@staging", 1):
        rows = succeed("predict", f"models:/{NAME}{model}", *released.inputs, cwd=old.root).out
        assert angles(rows) == pytest.approx(released.poses[version], abs=0.05)
    assert "headpose.pinned" in old.mlflow.get_registered_model(NAME).tags


def test_its_model_folder_predicts_and_tracks_as_it_is_and_can_be_fine_tuned(released, workspace):
    folder = released.root / "runs/mine-small-0/model"
    assert angles(succeed("predict", folder, *released.inputs).out) == pytest.approx(
        released.poses[1], abs=0.05
    )
    tracker, image = load(folder).tracker(), render_pose(3, 3, [0, 0, 0]).image
    assert [[pose.track for pose in tracker(image, n / 10, color="rgb")] for n in range(12)][2:] == [[0]] * 10
    workspace.edit({"variants.brief.init_from": str(folder), "variants.brief.teacher": str(folder)})
    workspace.train("mine-brief-0")


def test_it_asks_for_the_upgrade_and_then_runs_with_all_that_it_had(old, released):
    params = old.project.params.read_bytes()
    assert "headpose upgrade" in fail("stage", "plan", cwd=old.root)
    assert "Upgraded" in succeed("upgrade", cwd=old.root).out
    pipeline = old.project.pipeline.read_text()
    assert "up to date" in succeed("upgrade", cwd=old.root).out
    assert (old.project.params.read_bytes(), old.project.pipeline.read_text()) == (params, pipeline)
    assert "cmd: echo done" in pipeline and NAME in old.project.pins.read_text()
    check_whole(old, released)

    mlflow.set_tracking_uri(old.project.default_store)  # its own code runs, beside this release's
    served = mlflow.pyfunc.load_model(f"models:/{NAME}@champion")
    records = released.faces[BOX].assign(image=[Path(each).read_bytes() for each in released.faces.image])
    assert served.predict(records)[AXES].to_numpy() == pytest.approx(released.poses[0], abs=0.05)

    kept = shutil.copytree(old.project.model("mine-small-0"), old.root / "kept")
    old.use_labels(pd.read_csv(old.study.datasets["mine"].path)[:-1])
    assert "trained on everyone" in fail("score", kept, "mine", cwd=old.root)  # it had no subjects

    assert "is pinned" in call(old.root, "dvc", "repro")
    check_whole(old, released)


KILLED = """
import itertools, os, sys
from headpose.cli.main import main
renames = itertools.count(1)
sys.addaudithook(lambda event, _: event == "os.rename" and next(renames) == int(sys.argv[1]) and os._exit(9))
sys.exit(main(["upgrade"]))
"""


def test_a_kill_before_any_of_its_writes_loses_nothing(old, released):
    kills = 0
    while (
        status := subprocess.run([sys.executable, "-c", KILLED, str(kills + 1)], cwd=old.root).returncode
    ) == 9:
        kills += 1
        assert "headpose upgrade" in fail("stage", "plan", cwd=old.root)
    assert status == 0 and kills >= 3
    old.stage("plan")
    check_whole(old, released)
