"""The built-in model: what it is, and a study that starts from it."""

import json

import numpy as np
import pandas as pd
import pytest
from support import Workspace, succeed

import headpose
from headpose.datasets.rendered import write_dataset
from headpose.geometry import rotations
from headpose.geometry.rotations import AXES
from headpose.inference.builtin import builtin_folder
from headpose.inference.card import CARD, Card
from headpose.rendering.scene import render_pose
from headpose.study.compose import compose
from headpose.study.dataset import Render
from headpose.study.params import parse_study

NOD = rotations.from_euler([0, 9, 0])  # another zero for pitch


def test_its_card_names_the_study_that_ships():
    card = Card.load(builtin_folder())
    (job,) = parse_study(compose(card.study), "params.yaml").jobs
    assert card.job == job.tracked and len(card.commit) == 40
    assert card.starting_weights["licence"] == "apache-2.0"
    assert {about["kind"] for about in card.data.values()} == {"rendered"}


def test_it_is_whole_and_small():
    card, folder = Card.load(builtin_folder()), builtin_folder()
    paths = [folder / CARD, *(card.verified(folder, name) for name in card.files)]
    assert sum(path.stat().st_size for path in paths) < 12e6


def test_heads_beyond_a_profile_are_scored_by_their_own_angles(tmp_path):
    """Folded into ±90°, their yaw would turn pitch and roll by 180°."""
    table = pd.read_csv(path := write_dataset(Render(count=160, seed=5, range="full"), tmp_path))
    table[table.yaw.abs() > 110].drop(columns="split").to_csv(path, index=False)
    scores = json.loads(succeed("score", "builtin", path).out)
    assert scores["n"] >= 15 and scores["coverage"] == 1
    assert scores["geodesic"] < 20 and scores["mae"] < 15


def test_it_is_accurate_on_real_faces_and_knows_how_accurate(real_data):
    faces = pd.read_csv(real_data / "biwi_faces/labels.csv").query("split == 'train'")[::80]
    poses = headpose.load().batch([real_data / "biwi_faces" / name for name in faces.image], cropped=True)
    errors = rotations.geodesic(
        np.array([pose.matrix for (pose,) in poses]), rotations.from_euler(faces[AXES])
    )
    assert errors.mean() < 7.5
    assert np.mean([pose.expected_error for (pose,) in poses]) == pytest.approx(errors.mean(), rel=0.15)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    """An `own-data` study of about 40 labels to train on, cut to a few steps."""
    folder = tmp_path_factory.mktemp("tuned")
    table = pd.read_csv(path := write_dataset(Render(count=120, seed=6), folder))
    table[AXES] = rotations.to_euler(rotations.from_euler(table[AXES]) @ NOD)
    table.assign(split=np.repeat(["train", "validation", "test"], 40)).to_csv(path, index=False)
    changes = ["epochs=2", "datasets.heads.render.count=40", "datasets.mine.check_geometry=false"]
    options = ["--study=own-data", f"--data=mine={path}", *(f"--set={each}" for each in changes)]
    succeed("init", folder / "study", *options)
    (workspace := Workspace(folder / "study")).run()
    return workspace


def test_a_few_tens_of_labels_teach_another_zero_for_pitch(tuned):
    scores = json.loads((tuned.project.evaluation("mine-small-0") / "scores.json").read_text())
    assert scores["scores"]["mine"]["geodesic"] < scores["starting_scores"]["mine"]["geodesic"] - 3


@pytest.mark.parametrize("yaw", [0, 150])
def test_the_tuned_model_answers_in_the_labels_terms_also_from_behind(tuned, yaw):
    view = render_pose(3, 3, [yaw, 0, 0])
    before, after = (
        headpose.load(model)(view.image, color="rgb", boxes=[view.box])[0].matrix
        for model in ("builtin", tuned.project.model("mine-small-0"))
    )
    assert rotations.geodesic(after, before @ NOD) < 6
