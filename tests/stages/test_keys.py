"""What a key covers, and what it leaves out."""

import os
import shutil
from importlib import metadata

import pytest

from headpose.stages.code_hash import SOURCE, imported, parse
from headpose.stages.table import training_code
from headpose.study.settings import Settings

CODE = '''
def step(x):
    """Take a step."""
    if x < 0:
        raise HeadposeError(f"{x} is negative.")
    with progress("steps", 1) as bar:
        log.info("Stepping.")
    return x + 1  # forwards
'''


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("forwards", "onwards", True),
        ('"""Take a step."""', "", True),
        ("is negative", "is below zero", True),
        ("Stepping", "Walking", True),
        ("x + 1", "(x\n+ 1)", True),
        ("x + 1", "x + 2", False),
        ("x < 0", "x <= 0", False),
        ("HeadposeError", "ValueError", False),
        ("steps", "paces", True),
    ],
)
def test_only_what_runs_counts_as_code(old, new, same):
    assert (parse(CODE.encode())[0] == parse(CODE.replace(old, new).encode())[0]) == same


def changed_work(workspace, change):
    before = workspace.planned()
    change()
    return {work for work, text in workspace.planned().items() if before[work] != text}


def test_training_depends_on_no_code_that_describes_serves_or_reports():
    files = imported(["headpose.stages.train"], [], [*training_code(Settings())])
    assert {"headpose/training/loop.py", "headpose/geometry/crop.py", "headpose/models/losses.py"} <= {*files}
    assert not {name.split("/")[1] for name in files} & {
        "inference",
        "rendering",
        "registry",
        "kubeflow",
        "cli",
    }
    assert all(path.is_relative_to(SOURCE) for path in files.values())


@pytest.mark.parametrize("library", ["torch", "timm"])
@pytest.mark.parametrize(("part", "retrains"), [(1, True), (2, False)])
def test_a_new_minor_version_retrains_and_a_patch_does_not(workspace, monkeypatch, library, part, retrains):
    def version(name):
        numbers = metadata.version(name).split(".")
        numbers[part] += "9" * (name == library)
        return ".".join(numbers)

    found = changed_work(workspace, lambda: monkeypatch.setattr("headpose.stages.plan.version", version))
    assert found == ({"train mine-small-0", "train mine-brief-0"} if retrains else set())


def test_a_helper_counts_wherever_it_is_found_and_however_deep(workspace, tmp_path, monkeypatch):
    (package := tmp_path / "elsewhere" / "team_losses").mkdir(parents=True)
    (package / "__init__.py").write_text("from .plain import l1\n")
    (package / "plain.py").write_text("def l1(a, b):\n    return (a - b).abs().sum((1, 2))\n")
    (workspace.root / "own.py").write_text("from team_losses import l1\n")
    os.environ["PYTHONPATH"] = str(package.parent)
    monkeypatch.syspath_prepend(package.parent)
    workspace.edit({"variants.brief.loss": "own.py:l1"})
    code = (package / "plain.py").read_text()
    assert changed_work(workspace, lambda: (package / "plain.py").write_text(f"# A note\n{code}")) == set()
    edited = changed_work(workspace, lambda: (package / "plain.py").write_text(code.replace("sum", "mean")))
    assert edited == {"train mine-brief-0"}


def test_a_plugin_edited_in_the_middle_of_a_run_is_not_trained_under_the_old_key(workspace):
    workspace.stage("plan")
    (workspace.root / "networks.py").write_text("tiny = None\n")
    assert "have changed since the run began" in workspace.failing_stage("train", "mine-brief-0")


def test_a_starting_model_counts_by_its_bytes_and_not_its_path(workspace, model):
    workspace.edit({"variants.brief.init_from": str(model)})
    shutil.copytree(model, workspace.root / "start")
    moved = changed_work(workspace, lambda: workspace.edit({"variants.brief.init_from": "start"}))
    assert moved == {"export mine-brief-0"}  # its card names the path
