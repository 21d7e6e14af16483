import errno
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import read_heads

from headpose.datasets.shards import read_faces
from headpose.evaluation.report.table import Table
from headpose.stages.gather import gather

NAN_LOSS = "def broken(predicted, true):\n    return (predicted - true).sum((1, 2)) * float('nan')\n"


def test_a_real_difference_is_told_from_noise(workspace):
    """The twin has brief's errors, plus an offset for each person that is noise: +3° or −2.6°, in turns."""
    workspace.edit(
        {"variants.twin": {"epochs": 1, "baseline": "brief"}, "grid.variants": ["small", "brief", "twin"]}
    )
    workspace.train("mine-twin-0")
    faces = pd.read_csv(path := workspace.project.evaluation("mine-twin-0") / "predictions.csv")
    offsets = np.where(faces.groupby("subject").ngroup() % 2, 3.0, -2.6)
    faces.assign(mae=faces.mae + offsets).to_csv(path, index=False)
    workspace.stage("report")
    tables = workspace.report("tables.md")
    assert "| brief | small | worse, for this seed |" in tables
    row = re.search(r"\| twin \| brief \| within noise \| (\S+) \| (\S+) to (\S+) \|", tables)
    mean, low, high = map(float, row.groups())
    people = pd.Series(offsets).groupby(faces.subject).mean()
    assert mean == pytest.approx(offsets.mean(), abs=0.01) and mean != 0
    assert (high - low) / 2 == pytest.approx(stats.t.ppf(0.975, len(people) - 1) * people.sem(), rel=0.15)


def test_seeds_give_a_mean_and_a_spread(workspace):
    workspace.edit({"grid.variants": ["brief"], "grid.seeds": [0, 1]})
    workspace.train("mine-brief-1")
    workspace.stage("report")
    mae = pd.read_csv(workspace.project.reports / "results.csv").mae
    assert f"{mae.mean():.2f} ± {mae.std():.2f}" in workspace.report()
    assert "small" not in workspace.report("tables.md") + workspace.report("results.csv")  # it left the grid


def test_a_stale_job_is_marked_and_fails_the_run_by_name(workspace):
    workspace.edit({"variants.brief.epochs": 2})
    workspace.stage("plan")
    assert "mine-brief-0 is missing" in workspace.failing_stage("report")
    assert "Jobs with no result" in workspace.report() and "brief" not in workspace.report("results.csv")
    assert "mine-brief-0" in workspace.failing_stage("publish")


def test_a_nan_loss_fails_the_job_by_name_and_is_marked(workspace):
    (workspace.root / "loss.py").write_text(NAN_LOSS)
    workspace.edit({"variants.brief.loss": "loss.py:broken"})
    workspace.stage("plan")
    said = workspace.failing_stage("train", "mine-brief-0")
    assert "Job mine-brief-0 failed: the loss stopped being a number" in said and "Traceback" not in said
    assert "failed: the loss stopped" in workspace.report()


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


def test_substitute_data_is_never_shown_as_a_reproduction(workspace, heads):
    workspace.edit(
        {
            "datasets": {"biwi": {"path": str(heads)}},
            "protocols": {"p2": {"train": ["biwi"], "test": ["biwi"]}},
            "grid": {"protocols": ["p2"], "variants": ["brief"], "seeds": [0]},
        }
    )
    workspace.split()
    workspace.train("p2-brief-0")
    workspace.stage("report")
    tables = workspace.report("tables.md")
    assert "| 9D-EfficientNet | published | 2.62 | 2.36 | 2.51 | 2.50 |" in tables
    assert "| brief | ours: partial or substitute data, other recipe, " in tables
    assert "Not a reproduction: biwi is a substitute (csv, 800 samples)." in tables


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


def test_markdown_and_latex_escape_their_cells():
    table = Table("Title", ["a", "b"], [[r"my_net|<b>\input 5%", "1.0 ± 0.1"]])
    assert r"| my_net\|\<b\>\\input 5% |" in table.markdown()
    assert (
        r"my\_net\textbar{}\textless{}b\textgreater{}\textbackslash{}input 5\% & 1.0 $\pm$ 0.1 \\"
        in table.latex()
    )
