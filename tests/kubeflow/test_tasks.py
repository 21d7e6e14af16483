"""Each task as a pod runs it, in this process, with a folder for a bucket."""

import json
import os
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace
from unittest import mock

import pytest
import torch
from support import NAN_LOSS, ROOT, reword

from headpose.inference.card import Card
from headpose.kubeflow import pod
from headpose.kubeflow.capture import capture
from headpose.stages import run as stages
from headpose.stages.work import Graph, Work

JOB_STAGES = "train", "export", "evaluate"


def snapshot(study):
    return capture(study.project, study.project.params, "run").packed()


def by_title(answer):
    runs = json.loads(answer)
    jobs = {job: json.loads(runs.pop(job)) for job, text in list(runs.items()) if text.startswith("{")}
    return runs | {f"{stage} {job}": run for job, own in jobs.items() for stage, run in own.items()}


def pending(runs):
    """Return the tasks that Kubeflow's cache cannot serve."""
    return {title for title, run in runs.items() if run == runs["publish"]} - {"plan", "publish"}


def plan(study, settings=""):
    text = snapshot(study)
    with mock.patch.dict(os.environ), mock.patch("sys.path", list(sys.path)):
        return by_title(pod.plan(text, "", settings))


def run_all(study):
    runs = plan(study)
    for work in Graph(study.study).work[1:]:
        run(work, runs)


def run(work, runs, **artifacts):
    with mock.patch.dict(os.environ), mock.patch("sys.path", list(sys.path)):
        pod.run(*work, runs[str(work)], **artifacts)


@pytest.fixture(scope="module")
def ran(finished, tmp_path_factory):
    """`brief`, and a variant whose loss has a helper on PYTHONPATH, which no pod has."""
    folder = tmp_path_factory.mktemp("pods")
    study = finished.copy(folder / "study")
    (folder / "lib").mkdir()
    (folder / "lib/far_helper.py").write_text("def l1(a, b):\n    return (a - b).abs().sum((1, 2))\n")
    (study.root / "own.py").write_text("from far_helper import l1\n")
    study.edit({"variants.own": {"loss": "own.py:l1"}, "grid.variants": ["brief", "own"]})
    with mock.patch.dict(os.environ, environment(folder)):
        run_all(study)
    return study


def environment(folder):
    store = f"sqlite:///{folder}/mlflow.db"
    names = {"HEADPOSE_SHELF": "cache", "PYTHONPATH": "lib", "HEADPOSE_REPORTS": "reports"}
    return {name: str(folder / path) for name, path in names.items()} | {"MLFLOW_TRACKING_URI": store}


@pytest.fixture
def study(ran, tmp_path):
    shutil.copytree(ran.root.parent / "lib", tmp_path / "lib")
    os.environ |= environment(ran.root.parent) | {"PYTHONPATH": str(tmp_path / "lib")}
    return ran.copy(tmp_path / "study")


def test_a_job_has_the_key_and_the_results_that_it_has_on_a_laptop(ran, finished):
    key = Card.load(finished.project.model("mine-brief-0")).fingerprint
    assert (ran.root.parent / "cache/runs/train" / key).exists()
    assert (ran.root.parent / "reports/results.csv").read_text().splitlines()[1] in finished.report(
        "results.csv"
    )


def test_a_change_misses_the_cache_only_where_it_matters(study, tmp_path):
    study.edit({"defaults.checkpoint_minutes": 1, "datasets.unused": {"path": "nowhere"}})
    assert pending(plan(study)) == {"report"}
    (tmp_path / "lib/far_helper.py").write_text("def l1(a, b):\n    return (a - b).abs().mean((1, 2))\n")
    assert pending(plan(study)) == {"report", *(f"{stage} mine-own-0" for stage in JOB_STAGES)}
    study.edit({"datasets.mine.licence": "CC0"})
    assert pending(plan(study)) & {f"{stage} mine-brief-0" for stage in JOB_STAGES} == {
        "export mine-brief-0",
        "evaluate mine-brief-0",
    }


def test_settings_as_an_input_retrain_only_what_they_change(study):
    runs = plan(study, "{variants.own.epochs: 2}")
    assert pending(runs) == {"report", *(f"{stage} mine-own-0" for stage in JOB_STAGES)}


def test_a_sweeps_diverged_job_is_shown_cached_and_spares_the_others(study, tmp_path, capsys):
    (study.root / "nan.py").write_text(NAN_LOSS)
    study.edit({"grid.variants": ["brief"], "grid.sweep": {"loss": ["l2", "nan.py:loss"]}})
    os.environ["HEADPOSE_REPORTS"] = str(tmp_path / "reports")
    run_all(study)
    rows = (tmp_path / "reports/results.csv").read_text().splitlines()
    assert [row.split(",")[-2:] for row in rows] == [
        ["diverged", "loss"],
        ["False", "l2"],
        ["True", "nan.py:loss"],
    ]
    runs = plan(study)
    assert pending(runs) == set()
    job, model = study.study.jobs[1].name, SimpleNamespace(path=tmp_path / "model", metadata={})
    run(Work("export", job), runs, model=model)
    assert "stopped being a number" in model.metadata["diverged"]
    with pytest.raises(SystemExit):
        plan(study, "{loss: mae}")
    assert "grid.sweep gives loss its values" in capsys.readouterr().err


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_a_pod_that_cannot_use_its_gpu_fails_at_once_with_the_cause(study, capsys):
    runs = plan(study, "{epochs: 2}")
    os.environ |= {"HEADPOSE_NEEDS_GPU": "true", "HEADPOSE_REPORTS": ""}
    with pytest.raises(SystemExit):
        run(Work("train", "mine-own-0"), runs)
    assert re.search("asked for a GPU, and cannot use one: .*(driver|CPUs only)", capsys.readouterr().err)


def test_a_task_that_refused_its_input_answers_its_retry_without_the_work(study, capsys):
    runs = plan(study, "{datasets.mine.min_coverage: 1.0}")
    with mock.patch("headpose.stages.run.run", wraps=stages.run) as stage:
        for _ in range(2):
            with pytest.raises(SystemExit):
                run(Work("validate", "mine"), runs)
            assert "min_coverage" in capsys.readouterr().err
    assert stage.call_count == 1


def test_an_image_with_other_comments_repeats_nothing_and_one_with_other_training_code_retrains(
    study, tmp_path
):
    def pending_in_new_image():
        script = "import sys; from headpose.kubeflow import pod; print(pod.plan(sys.argv[1], '', ''))"
        env = os.environ | {"PYTHONPATH": str(tmp_path / "src")}
        return pending(
            by_title(subprocess.check_output([sys.executable, "-c", script, snapshot(study)], env=env))
        )

    reword(package := shutil.copytree(ROOT / "src", tmp_path / "src") / "headpose")
    assert pending_in_new_image() == set()
    schedule = package / "training/schedule.py"
    schedule.write_text(schedule.read_text().replace("WARM_UP = 0.1", "WARM_UP = 0.2"))
    assert {"train mine-brief-0", "train mine-own-0"} <= pending_in_new_image() - {"prepare mine"}
