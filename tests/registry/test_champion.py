"""Who becomes the champion, and what the registry then says of it."""

import json
import os
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from dataclasses import replace

import pandas as pd
import pytest
from support import UNSTEADY_LOSS, Workspace, delete_store, read_heads, succeed

from headpose.evaluation.results import Divergence
from headpose.inference.card import Card
from headpose.registry.curves import HEARTBEAT
from headpose.registry.store import download_model, open_store
from headpose.stages.gather import gather

NAME, BRIEF = "headpose-mine", "mine-brief-0"


def champion(workspace):
    return workspace.mlflow.get_model_version_by_alias(NAME, "champion")


def card_of(workspace, version):
    with download_model(workspace.project, f"models:/{NAME}/{version.version}") as folder:
        return Card.load(folder)


@pytest.fixture
def brief(workspace):
    workspace.edit({"grid.variants": ["brief"]})
    return workspace


def test_the_variant_is_chosen_by_its_mean_and_then_its_best_seed(finished):
    results = gather(finished.project, finished.study)
    errors = {"small": [1.0, 9.0, 9.0], "brief": [5.0, 4.0, 5.0]}
    done = [
        replace(
            result,
            job=result.job.model_copy(update={"seed": seed}),
            card=replace(result.card, validation_geodesic=error),
        )
        for result in results.done
        for seed, error in enumerate(errors[result.job.variant])
    ]
    assert replace(results, done=done).best("mine").job.name == "mine-brief-1"
    diverged = [Divergence(done[-1].job, "key", "cause")]
    assert replace(results, done=done[:-1], diverged=diverged).best("mine").job.name == "mine-small-0"


def test_other_weights_from_the_same_settings_are_another_run_and_version(brief):
    (brief.root / "loss.py").write_text(UNSTEADY_LOSS)
    brief.edit({"variants.brief.loss": "loss.py:loss"})
    expected = {}
    for unsteady in "0", "1", "0":
        os.environ["UNSTEADY"] = unsteady
        brief.train(BRIEF)
        brief.publish()
        weights = Card.load(brief.project.model(BRIEF)).files["model.safetensors"]
        expected[weights] = pd.read_csv(brief.project.reports / "results.csv").mae[0]
    versions = brief.mlflow.search_model_versions()
    shown = {
        card_of(brief, each).files["model.safetensors"]: brief.mlflow.get_run(each.run_id).data.metrics[
            "mine_mae"
        ]
        for each in versions
    }
    assert shown == expected and len(versions) == 2
    assert len(brief.mlflow.search_runs([champion_run(brief).info.experiment_id])) == 3


def champion_run(workspace):
    return workspace.mlflow.get_run(champion(workspace).run_id)


def test_a_new_export_takes_the_alias_without_a_contest_even_when_pinned(workspace):
    for variant in "brief", "small":
        workspace.edit({"grid.variants": [variant]})
        workspace.publish()
    succeed("rollback", cwd=workspace.root)
    workspace.edit({"datasets.mine.licence": "CC BY 4.0", "grid.variants": ["small", "brief"]})
    workspace.stage("plan")
    for job in "mine-small-0", BRIEF:
        workspace.stage("export", job)
        workspace.stage("evaluate", job)
    assert "new export of the champion's weights" in workspace.publish()
    assert champion(workspace).tags["job"] == BRIEF and "CC BY 4.0" in champion(workspace).description
    succeed("rollback", "--to=1", cwd=workspace.root)
    workspace.publish()
    assert champion(workspace).version == 1


def test_an_incumbent_is_not_scored_on_the_people_it_was_trained_on(workspace, heads):
    workspace.publish()
    table, trained = read_heads(heads), json.loads(workspace.project.manifest("mine", "train").read_text())
    known = table.subject.isin(trained["train"]["mine"]["subjects"][:5])
    workspace.use_labels(table.assign(split=table.split.mask(known, "validation"))[:240])
    workspace.edit({"grid.variants": ["brief"], "datasets.mine.check_geometry": False})
    assert "version 1 has seen every validation face" in workspace.run()
    assert champion(workspace).tags["job"] == BRIEF


def test_a_ruined_fine_tune_leaves_its_starting_model_the_champion(brief, model):
    brief.edit({"variants.brief": {"init_from": str(model), "head_lr": 1.0, "optimizer": "adam"}})
    brief.edit({"datasets.mine.region": [0, 0, 1, 1]})
    brief.train(BRIEF)
    assert "fine-tuning does not beat its starting model" in brief.publish()
    card = card_of(brief, champion(brief))
    assert card.files == Card.load(model).files and card.cameras[0]["region"] == [0, 0, 1, 1]
    scores = json.loads((model.parent / "evaluation/scores.json").read_text())["scores"]
    assert champion_run(brief).data.metrics["mine_mae"] == scores["mine"]["mae"]
    assert "chose the starting model of brief" in brief.report()
    brief.publish()
    assert len(brief.mlflow.search_model_versions()) == 1


@pytest.mark.parametrize("cache", ["kept", "deleted"])
def test_a_rollback_outlives_the_store(workspace, cache):
    for variant in "brief", "small":
        workspace.edit({"grid.variants": [variant]})
        workspace.publish()
    succeed("rollback", cwd=workspace.root)
    delete_store(workspace)
    if cache == "kept":
        assert "is pinned" in workspace.publish() and champion(workspace).tags["job"] == BRIEF
    else:
        shutil.rmtree(workspace.project.cache / "pinned")
        assert "lost with the store" in workspace.publish()
        assert not workspace.mlflow.get_registered_model(NAME).aliases
    succeed("rollback", "--unpin", cwd=workspace.root)
    workspace.publish()
    assert champion(workspace).tags["job"] == "mine-small-0" and not workspace.project.pins.exists()


def test_a_rollback_outlives_a_backup_from_before_it(workspace):
    for variant in "brief", "small":
        workspace.edit({"grid.variants": [variant]})
        workspace.publish()
    succeed("rollback", cwd=workspace.root)
    workspace.mlflow.delete_registered_model_tag(NAME, "headpose.pinned")
    workspace.mlflow.set_registered_model_alias(NAME, "champion", "2")
    assert "Version 1 is pinned" in workspace.publish() and champion(workspace).version == 1


def test_a_project_that_moves_before_its_first_publish_writes_only_to_its_new_place(brief, tmp_path):
    brief.train(BRIEF)
    moved = Workspace(brief.root.rename(tmp_path / "moved"))
    moved.publish()
    assert not brief.root.exists() and any(moved.root.glob("mlruns/models/*"))


def test_a_store_that_a_kill_left_half_made_is_made_again(brief):
    with closing(sqlite3.connect(brief.project.store_file)) as store:
        store.executescript("CREATE TABLE experiments (experiment_id); CREATE TABLE _alembic_tmp_runs (x);")
    assert "is the champion" in brief.publish()


def test_the_ui_is_told_the_version_the_duration_and_each_datasets_side(finished):
    version, run = champion(finished), champion_run(finished)
    logged = finished.mlflow.get_logged_model(version.source.removeprefix("models:/"))
    assert json.loads(logged.tags["mlflow.modelVersions"]) == [{"name": NAME, "version": 1}]
    seconds = pd.read_csv(finished.project.history("mine-small-0")).seconds.max()
    assert (run.info.end_time - run.info.start_time) / 1000 == pytest.approx(seconds, abs=0.01)
    assert {each.dataset.name for each in run.inputs.dataset_inputs} == {
        "mine train",
        "mine validation",
        "mine test",
    }


def test_a_job_whose_process_is_gone_is_shown_as_killed_and_a_live_one_is_not(brief):
    (gone := subprocess.Popen([sys.executable, "-c", ""])).wait()
    with open_store(brief.project, "headpose") as store:
        runs = {
            process: store.create_run("job", str(process)).info.run_id for process in (gone.pid, os.getpid())
        }
        for process, run in runs.items():
            store.client.set_tag(run, HEARTBEAT, f"{socket.gethostname()} {process} {time.time()}")
    brief.publish()
    assert [brief.mlflow.get_run(run).info.status for run in runs.values()] == ["KILLED", "RUNNING"]
