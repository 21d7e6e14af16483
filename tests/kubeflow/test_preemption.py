import os
import shutil
import signal
import subprocess

import pytest
import torch
from driving import with_own_data

from headpose.stages.work import Work
from headpose.storage.buckets import Bucket
from headpose.storage.files import read_json
from headpose.training.checkpoints import Checkpoints

JOB = "mine-small-0"
# The signal comes from inside the loss, so that it always lands within a step of the second epoch.
FATAL_LOSS = """
import itertools, os
from headpose.models.losses import LOSSES

calls = itertools.count(1)


def loss(predicted, true):
    if next(calls) == int(os.environ.get("DIE_AT", 0)):
        os.kill(os.getpid(), int(os.environ["SIGNAL"]))
    return LOSSES["geodesic"](predicted, true)
"""


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data.replace(b"\3" * 99, b"\4" * 99)]
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(tmp_path, damage):
    checkpoints = Checkpoints(tmp_path)
    for step in 1, 2, 3:
        checkpoints.save(step, {"weights": torch.full([999], step, dtype=torch.uint8)})
    _, newest = sorted(tmp_path.iterdir())
    newest.write_bytes(damage(newest.read_bytes()))
    assert checkpoints.load()["weights"].unique().tolist() == [2]


def test_a_checkpoint_that_cannot_be_written_does_not_end_the_training(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    warnings = []
    monkeypatch.setattr("headpose.training.checkpoints.log.warning", warnings.append)
    Checkpoints(tmp_path / "file" / "run").save(7, {"step": 7})
    assert "No checkpoint at step 7" in warnings[0]


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory, heads):
    study = with_own_data(tmp_path_factory.mktemp("undisturbed") / "study", heads, 200)
    (study.root / "fatal.py").write_text(FATAL_LOSS)
    study.edit({"variants.small.loss": "fatal.py:loss", "variants.small.epochs": 3})
    study.split()
    assert train(study).returncode == 0
    return study


def train(study, die_at=0, by=0):
    env = os.environ | {"DIE_AT": str(die_at), "SIGNAL": str(int(by))}
    return subprocess.run(
        ["headpose", "stage", "train", JOB], cwd=study.root, env=env, capture_output=True, text=True
    )


def outcome(study):
    history = [line.split(",") for line in study.project.history(JOB).read_text().splitlines()]
    losses = [row[history[0].index("train_loss")] for row in history]
    return (study.project.weights(JOB) / "model.safetensors").read_bytes(), losses


def mid_second_epoch(study):
    steps = read_json(study.project.manifest("mine", "train"))["train"]["mine"]["faces"] // 32
    assert steps >= 4
    return steps + 3


@pytest.mark.cluster
def test_sigkill_and_a_truncated_checkpoint_change_no_weight(undisturbed, tmp_path):
    study, step = undisturbed.copy(tmp_path / "copy"), mid_second_epoch(undisturbed)
    shutil.rmtree(study.root / "runs")
    study.edit({"variants.small.checkpoint_minutes": 0})
    study.stage("plan")
    assert train(study, step, signal.SIGKILL).returncode == -signal.SIGKILL
    _, newest = sorted(study.project.cache.glob("checkpoints/*/step-*"))
    newest.write_bytes(newest.read_bytes()[:-100])
    assert f"resuming at step {step - 2} " in train(study).stderr
    assert outcome(study) == outcome(undisturbed)


@pytest.mark.cluster
def test_sigterm_leaves_a_checkpoint_on_s3_for_another_machine(undisturbed, tmp_path, s3):
    os.environ.update(s3, HEADPOSE_CHECKPOINTS="s3://team/checkpoints")
    first, second = (undisturbed.copy(tmp_path / name) for name in ("first", "second"))
    shutil.rmtree(second.root / "runs")
    step, bucket = (
        mid_second_epoch(first),
        Bucket(f"s3://team/checkpoints/{Work('train', JOB).key_in(first.project)}"),
    )
    assert train(first, step, signal.SIGTERM).returncode == 143
    assert len(bucket.names()) == 1
    assert f"resuming at step {step} " in train(second).stderr
    assert outcome(second) == outcome(undisturbed)
    assert bucket.names() == []
