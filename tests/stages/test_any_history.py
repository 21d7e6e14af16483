"""Drive a tiny project through random steps, and hold it to what its figures and its champion promise.

HEADPOSE_STEPS=200 makes the histories longer.
"""

import itertools
import os
import shutil
from contextlib import suppress
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test
from mlflow import MlflowClient
from support import UNSTEADY_LOSS, Workspace, delete_store, headpose, read_heads

from headpose import load
from headpose.datasets import shards
from headpose.datasets.parts import select
from headpose.geometry import rotations
from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.registry.store import download_model
from headpose.stages.work import Graph
from headpose.storage.files import file_digest, read_json

pytestmark = pytest.mark.cluster

NAME, JOB = "headpose-mine", "mine-small-0"
STEPS = int(os.environ.get("HEADPOSE_STEPS", 24)) // 4  # in each of four histories
WRITES = ["create_run", "log_batch", "set_tag", "set_terminated", "create_model_version"]
WRITES += ["set_model_version_tag", "set_registered_model_alias", "create_registered_model", "log_artifact"]


class Killed(BaseException):
    pass


def mean_error(folder, faces):
    poses = load(folder).batch(list(faces.name), boxes=faces[BOX].to_numpy())
    return rotations.geodesic(np.array([pose.matrix for (pose,) in poses]), shards.matrices(faces)).mean()


def weights_of(folder):
    return file_digest(folder / "model.safetensors")


class History(RuleBasedStateMachine):
    def __init__(self, folder, heads, with_subjects):
        super().__init__()
        self.folder, self.numbers = folder, itertools.count()
        self.pool = read_heads(heads).dropna().drop(columns="split").reset_index(drop=True)
        self.person = dict(zip(self.pool.image, self.pool.subject, strict=True))
        self.pool = self.pool if with_subjects else self.pool.drop(columns="subject")
        self.rows, self.study = set(range(64)), Workspace.create(folder / "study", heads)
        (self.study.root / "loss.py").write_text(UNSTEADY_LOSS)
        self.study.edit({"defaults.loss": "loss.py:loss", "datasets.mine.check_geometry": False})
        self.done = {}  # the key of each piece of work, as dvc.lock would hold it
        self.trained_on = {}  # from a model's weights to its people, which this test records for itself
        self.test_sets, self.checked, self.pinned = {}, set(), None

    def faces(self, side):
        manifest = read_json(self.study.project.manifest("mine", "test" if side == "test" else "train"))
        part = manifest[side]["mine"]
        return select(shards.read_labels(self.study.project.prepared("mine")), part), part["hash"]

    def people(self, faces):
        return faces.name.map(self.person)

    def champion(self):
        """Return a copy of its folder."""
        if self.study.project.store_file.exists() and (
            models := self.study.mlflow.search_registered_models()
        ):
            for version in models[0].aliases.values():
                with download_model(self.study.project, f"models:/{NAME}/{version}") as folder:
                    return shutil.copytree(folder, self.folder / f"champion {next(self.numbers)}")
        return None

    def repro(self, force=False):
        study, before = self.study, self.champion()
        study.use_labels(self.pool.loc[sorted(self.rows)])
        if before is None:
            study.edit({"defaults.init_from": None})
        try:
            for work in Graph(study.study).work:
                key = work.key_in(study.project)
                if (
                    work.stage in ("plan", "publish")
                    or self.done.get(work) != key
                    or (force and work.stage == "train")
                ):
                    self.done.pop(work, None)
                    if (outcome := headpose("stage", *work, cwd=study.root)).status:
                        assert "The model of `init_from` or `teacher` was trained on" in outcome.err, (
                            outcome.err
                        )
                        study.edit({"defaults.init_from": None})
                        return
                    self.done[work] = key
                if work.stage == "evaluate":
                    self.check_the_scored_faces()
        finally:
            self.check_the_promotion(before, self.champion())

    def check_the_scored_faces(self):
        project, people = self.study.project, set(self.people(self.faces("train")[0]))
        for start in read_json(project.plan)["models"].values():
            people |= self.trained_on[start["weights"]]
        self.trained_on[weights_of(project.model(JOB))] = people
        scored = pd.read_csv(project.evaluation(JOB) / "predictions.csv")
        assert not people & {*self.people(scored), *self.people(self.faces("validation")[0])}
        faces, name = self.faces("test")
        self.test_sets[name] = faces

    def check_the_promotion(self, old, new):
        if self.pinned and new:
            assert weights_of(new) == self.pinned
        elif old and weights_of(old) != weights_of(new):
            faces, _ = self.faces("validation")
            unseen = faces[
                ~self.people(faces).isin(self.trained_on[weights_of(old)] | self.trained_on[weights_of(new)])
            ]
            assert unseen.empty or mean_error(new, unseen) < mean_error(old, unseen)

    @initialize()
    def start(self):
        self.repro()

    @rule(first=st.integers(0, 140), count=st.integers(1, 20))
    def add_rows(self, first, count):
        self.rows |= set(range(first, first + count))
        self.repro()

    @rule(first=st.integers(0, 63), count=st.integers(1, 20))
    def remove_rows(self, first, count):
        if len(left := self.rows - set(sorted(self.rows)[first : first + count])) >= 32:
            self.rows = left
        self.repro()

    @rule(place=st.integers(0, 31))
    def relabel(self, place):
        self.pool.loc[sorted(self.rows)[place], AXES] += 3
        self.repro()

    @rule(
        change=st.sampled_from(
            [
                {"defaults.epochs": 1},
                {"defaults.epochs": 12},
                {"defaults.head_lr": 0.3},
                {"defaults.head_lr": 0.002},
                {"datasets.mine.licence": "CC0"},
                {"datasets.mine.region": [0, 0, 1, 1]},
            ]
        )
    )
    def edit_a_setting(self, change):
        self.study.edit(change)
        self.repro()

    @rule()
    def retrain(self):
        os.environ["UNSTEADY"] = str(1 + next(self.numbers))
        self.repro(force=True)

    @rule(tuned=st.sampled_from([True, True, False]))
    def fine_tune(self, tuned):
        self.study.edit({"defaults.init_from": f"models:/{NAME}@champion" if tuned else None})
        self.repro()

    @rule(writes=st.integers(0, 14), after_training=st.booleans())
    def kill(self, writes, after_training):
        """Retrain, and end the run at one of its writes to MLflow."""
        left, stage = itertools.count(writes, -1), "publish" if after_training else "train"

        def fatal(method):
            def call(*arguments, **options):
                if running == [stage] and next(left) <= 0:
                    raise Killed
                return method(*arguments, **options)

            return call

        def noted(command, name, *rest, cwd):
            running[:] = [name]
            return run(command, name, *rest, cwd=cwd)

        running, run = [], headpose
        methods = {name: fatal(getattr(MlflowClient, name)) for name in WRITES}
        with (
            suppress(Killed),
            mock.patch.multiple(MlflowClient, **methods),
            mock.patch(f"{__name__}.headpose", noted),
            mock.patch("threading.excepthook"),
        ):
            self.retrain()

    @rule(unpin=st.booleans())
    def roll_back(self, unpin):
        if not headpose("rollback", *["--unpin"] * unpin, cwd=self.study.root).status:
            self.pinned = None if unpin else weights_of(self.champion())
        self.repro()

    @rule()
    def move_the_folder(self):
        self.study = Workspace(self.study.root.rename(self.folder / f"moved {next(self.numbers)}"))
        self.repro()

    @rule()
    def lose_the_store(self):
        delete_store(self.study)
        self.repro()
        assert self.champion() is not None

    @invariant()
    def each_versions_bytes_give_its_runs_metrics(self):
        for version in (
            self.study.mlflow.search_model_versions() if self.study.project.store_file.exists() else []
        ):
            run = self.study.mlflow.get_run(version.run_id).data
            state = version.source, run.metrics.get("mine_geodesic"), run.tags.get("data.mine.test")
            if state not in self.checked and state[1] is not None:
                with download_model(self.study.project, f"models:/{NAME}/{version.version}") as folder:
                    assert mean_error(folder, self.test_sets[state[2]]) == pytest.approx(state[1], abs=0.01)
                self.checked.add(state)


@pytest.mark.parametrize("with_subjects", [True, False])
def test_figures_and_champions_hold_after_any_history(tmp_path_factory, heads, with_subjects):
    @seed(int(with_subjects))
    def machine():
        return History(tmp_path_factory.mktemp("history"), heads, with_subjects)

    options = settings(max_examples=2, stateful_step_count=STEPS, phases=[Phase.generate], derandomize=False)
    run_state_machine_as_test(machine, settings=options, _min_steps=STEPS)
