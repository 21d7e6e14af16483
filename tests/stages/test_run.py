"""`headpose run`, with real DVC and real signals."""

import os
import re
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest
from ruamel.yaml import YAML
from support import Workspace, fail, read_heads, succeed

from headpose.stages.gather import gather

pytestmark = pytest.mark.cluster

# What a job does at its fifth step, or at each from then on, is in the environment.
LOSSES = """
import os
import pathlib
import time

steps = 0


def plain(predicted, true):
    return (predicted - true).abs().sum((1, 2))


def nan(predicted, true):
    return plain(predicted, true) * float("nan")


def eventful(predicted, true):
    global steps
    steps += 1
    if steps >= 5 and "EVENT" in os.environ:
        pathlib.Path(".cache/reached").touch()
        exec(os.environ["EVENT"])
    return plain(predicted, true)
"""
OWN_STAGE = {
    "cmd": "wc -l reports/results.csv > lines.txt",
    "deps": ["reports/results.csv"],
    "outs": ["lines.txt"],
}


def start(study, *command, **variables):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(
        command,
        cwd=study.root,
        env=os.environ | variables,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        **pipes,
    )


def finish(study, *command, status=0, **variables):
    output, _ = (process := start(study, *command, **variables)).communicate()
    assert process.returncode == status, output
    return output


def ran_by_dvc(study):
    return set(re.findall(r"Running stage '(.*)'", finish(study, "dvc", "repro")))


@pytest.fixture(scope="module")
def swept(tmp_path_factory, heads):
    study = Workspace.create(tmp_path_factory.mktemp("run") / "it's a $(study)", heads)
    study.use_labels(read_heads(heads)[:120])
    (study.root / "losses.py").write_text(LOSSES)
    sweep = {"loss": [f"losses.py:{name}" for name in ("plain", "eventful", "nan")]}
    study.edit({"grid.sweep": sweep, "variants.small.epochs": 20, "datasets.unused": {"path": "nowhere"}})
    pipeline = YAML().load(study.project.pipeline)
    pipeline["stages"]["count"] = OWN_STAGE
    YAML().dump(pipeline, study.project.pipeline)
    study.refusal = finish(study, "dvc", "repro", status=255)
    study.output = finish(study, "headpose", "run", "--jobs", "2")
    return study


@pytest.fixture
def untrained(swept, tmp_path):
    """A copy that has all but the jobs, and none that diverges."""
    study = swept.copy(tmp_path / "study")
    study.edit({"grid.sweep.loss": ["losses.py:plain", "losses.py:eventful"]})
    for folder in "runs", ".dvc/cache/runs":
        shutil.rmtree(study.root / folder)
    lock = YAML().load(study.project.lock)
    lock["stages"] = {name: entry for name, entry in lock["stages"].items() if "-small-" not in name}
    YAML().dump(lock, study.project.lock)
    return study


def has_the_results_of(study, other):
    return study.report("results.csv").splitlines() == other.report("results.csv").splitlines()[:3]


def test_dvc_stops_at_a_new_sweep_and_has_nothing_left_after_a_run(swept):
    assert "Run: headpose run" in swept.refusal
    assert (
        len(re.findall(r"^\[\d/3\] ", swept.output, re.MULTILINE)) == 3 and "is the champion" in swept.output
    )
    assert list(pd.read_csv(swept.project.reports / "results.csv").diverged) == [False, False, True]
    assert (swept.root / "lines.txt").read_text().startswith("4")
    lock = swept.project.lock.read_text()
    assert ran_by_dvc(swept) == {"plan", "publish"}
    assert "/3]" not in finish(swept, "headpose", "run")
    assert swept.project.lock.read_text() == lock
    finish(swept, "dvc", "plots", "show")


def test_dvc_repro_gives_the_same_bytes_and_the_same_lock(swept, tmp_path):
    def timeless(study):
        """Histories and scores hold times, and the report follows from them."""
        stages = YAML().load(study.project.lock)["stages"]
        for name, entry in stages.items():
            for item in entry.get("deps", []) + entry.get("outs", []):
                if re.search(r"history.csv|evaluation|^runs$|^reports/(?!results)", item["path"]):
                    item["md5"] = item["size"] = name
        return dict(stages)

    study = swept.copy(tmp_path / "study")
    for folder in "work", "runs", "reports", ".dvc/cache":
        shutil.rmtree(study.root / folder)
    study.project.lock.unlink()
    assert len(ran_by_dvc(study)) == len(timeless(swept))
    ours, theirs = timeless(swept), timeless(study)
    assert ours.pop("plan").keys() == theirs.pop("plan").keys()  # it holds the data's place
    assert ours == theirs


@pytest.mark.parametrize(
    ("event", "cause"),
    [("1 / 0", "ZeroDivisionError"), ("os.kill(os.getpid(), 9)", "its process was ended by SIGKILL")],
)
def test_a_job_that_fails_or_dies_lets_the_others_finish(swept, untrained, event, cause):
    untrained.edit({"grid.sweep.loss": ["losses.py:eventful", "losses.py:plain"]})
    failing, other = (job.name for job in untrained.study.jobs)
    said = finish(untrained, "headpose", "run", status=1, EVENT=event)
    assert f"{failing} failed: {cause}" in said and cause in untrained.report()
    assert [each.job.name for each in gather(untrained.project, untrained.study).done] == [other]
    assert f"it failed: {cause}" in succeed("status", cwd=untrained.root).out
    assert {name for name in ran_by_dvc(untrained) if name.startswith("train")} == {f"train@{failing}"}


@pytest.mark.parametrize(
    ("send", "number", "status"),
    [
        (os.killpg, signal.SIGINT, 130),
        (os.kill, signal.SIGTERM, 143),
        (os.kill, signal.SIGKILL, -9),
        (os.killpg, signal.SIGKILL, -9),
    ],
)
def test_ctrl_c_or_a_kill_loses_no_finished_job_and_leaves_no_process(swept, untrained, send, number, status):
    with start(untrained, "headpose", "run", "--jobs=2", EVENT="time.sleep(1)") as process:
        assert "plain" in next(line for line in process.stdout if line.startswith("[1/2]"))
        while not (untrained.project.cache / "reached").exists():
            time.sleep(0.1)
        assert "Another `headpose run`" in fail("run", cwd=untrained.root)
        workers = psutil.Process(process.pid).children()
        send(process.pid, number)
        said = process.stdout.read()  # which ends when the workers do
    assert process.returncode == status and "Traceback" not in said
    assert len(workers) == 2 and not any(map(is_alive, workers))
    foreseen = succeed("status", cwd=untrained.root).out
    saved = (send, number) != (os.killpg, signal.SIGKILL)
    assert "1 of 2 jobs would train" in foreseen and ("it resumes at" in foreseen) == saved
    said = finish(untrained, "headpose", "run")
    assert said.count("on validation, in") == 1 and ("resuming at step" in said) == saved
    assert has_the_results_of(untrained, swept)
    assert ran_by_dvc(untrained) == {"plan", "publish"}


def is_alive(process):
    for _ in range(50):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
        except psutil.NoSuchProcess:
            return False
        time.sleep(0.1)
    return True


def test_a_stage_that_refuses_its_input_stops_the_run_with_its_message(untrained):
    untrained.edit({"datasets.mine.min_coverage": 1.0, "datasets.mine.region": [0, 0, 0.5, 1]})
    said = finish(untrained, "headpose", "run", status=1)
    assert "error: mine failed" in said and "Traceback" not in said and not (untrained.root / "runs").exists()


def test_kubeflow_gives_a_sweep_the_same_results(swept, tmp_path):
    study = swept.copy(tmp_path / "study")
    shutil.rmtree(study.project.reports)
    assert "diverged: " in finish(study, sys.executable, "-m", "pipelines", "run")
    assert study.report("results.csv") == swept.report("results.csv")
