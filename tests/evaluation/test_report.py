import errno
import re

import pandas as pd
import pytest
from support import read_heads

from headpose.datasets.shards import read_faces
from headpose.stages.gather import gather

NAN_LOSS = "def broken(predicted, true):\n    return (predicted - true).sum((1, 2)) * float('nan')\n"


def test_the_stage_opens_on_the_champion_and_on_what_differs(finished):
    scores = pd.read_csv(finished.project.reports / "results.csv").set_index("variant").geodesic
    page = finished.report()
    assert f"<b>{scores.small:.2f}°</b> geodesic error" in page
    gap = re.search(r"Worse than small, for this seed:</b> brief by (\S+)°", page)[1]
    assert float(gap) == pytest.approx(scores.brief - scores.small, abs=0.011)
    assert "| brief | small | worse, for this seed |" in finished.report("tables.md")


def test_seeds_give_a_mean_and_a_spread(workspace):
    workspace.edit({"grid.variants": ["brief"], "grid.seeds": [0, 1]})
    workspace.train("mine-brief-1")
    workspace.stage("report")
    mae = pd.read_csv(workspace.project.reports / "results.csv").mae
    assert f"{mae.mean():.2f} ± {mae.std():.2f}" in workspace.report("tables.md")
    assert not [*workspace.project.reports.glob("latex/differences*")]  # of the earlier grid
    assert "small" not in workspace.report("tables.md") + workspace.report("results.csv")  # it left the grid


def test_a_stale_job_is_marked_and_fails_the_run_by_name(workspace):
    workspace.edit({"variants.brief.epochs": 2})
    workspace.stage("plan")
    assert "mine-brief-0 is missing" in workspace.failing_stage("report")
    assert "Jobs with no result" in workspace.report() and "brief" not in workspace.report("results.csv")
    assert "mine-brief-0" in workspace.failing_stage("publish")


def test_a_nan_loss_is_a_finding(workspace):
    (workspace.root / "loss.py").write_text(NAN_LOSS)
    workspace.edit({"variants.brief.loss": "loss.py:broken"})
    workspace.train("mine-brief-0")
    workspace.stage("report")
    assert "1 job diverged:</b> brief." in workspace.report()
    assert "| mine-brief-0 | the loss stopped being a number" in workspace.report("tables.md")


def test_a_job_that_fails_is_named_and_writes_the_report_that_marks_it(workspace):
    (workspace.root / "loss.py").write_text("def broken(predicted, true):\n    raise KeyError('oops')\n")
    workspace.edit({"variants.brief.loss": "loss.py:broken"})
    workspace.stage("plan")
    assert "Job mine-brief-0 failed: KeyError" in workspace.failing_stage("train", "mine-brief-0")
    assert "failed: KeyError" in workspace.report()


def test_a_full_disk_is_a_plain_message_and_leaves_nothing_to_trust(workspace, monkeypatch):
    def fills_the_disk(*arguments):
        yield next(read_faces(*arguments))
        raise OSError(errno.ENOSPC, "No space left on device")

    workspace.edit({"variants.brief.image_size": 40})
    workspace.stage("plan")
    cached = set(workspace.root.glob(".cache/faces/*.rgb*"))
    with monkeypatch.context() as patch:
        patch.setattr("headpose.datasets.shards.read_faces", fills_the_disk)
        assert "No space left" in workspace.failing_stage("train", "mine-brief-0")
    assert set(workspace.root.glob(".cache/faces/*.rgb*")) == cached
    workspace.train("mine-brief-0")
    assert not gather(workspace.project, workspace.study).unfinished


def test_users_text_stays_text(workspace, heads):
    hostile, table = "=<script>alert('$(x)')", read_heads(heads)
    for number, image in enumerate(table.image):
        (workspace.root / f"{hostile}{number}.jpg").symlink_to(image)
    workspace.use_labels(
        table.assign(image=[f"{hostile}{number}.jpg" for number in table.index], subject="@" + table.subject)
    )
    workspace.edit({"datasets.mine.licence": hostile, "grid.variants": ["brief"]})
    workspace.split()
    workspace.train("mine-brief-0")
    workspace.stage("report")
    for page in workspace.report(), workspace.report("faces.html"):
        assert "&lt;script&gt;" in page and "<script>" not in page
    assert all(
        "<script>alert" not in page.read_text() for page in workspace.root.glob("reports/data_docs/**/*.html")
    )
    predictions = pd.read_csv(workspace.project.evaluation("mine-brief-0") / "predictions.csv")
    assert set(predictions.name.str[0]) | set(predictions.subject.str[0]) == {"'"}
