import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import fail, read_heads, succeed

from headpose.datasets import shards, splits
from headpose.datasets.parts import select
from headpose.errors import HeadposeError
from headpose.geometry import rotations
from headpose.geometry.rotations import AXES
from headpose.inference.card import Card
from headpose.storage import images
from headpose.study.config import Protocol
from headpose.study.params import parse_yaml


@pytest.fixture
def table(heads):
    """160 heads with boxes, and no split."""
    return read_heads(heads).dropna().drop(columns="split")[:160].reset_index(drop=True)


def data_docs(workspace):
    newest = max(workspace.root.glob("reports/data_docs/mine/validations/**/*.html"), key=os.path.getmtime)
    return re.search(r"Status:.*?(Failed|Succeeded)", newest.read_text(), re.DOTALL)[1]


def labels_of(workspace):
    return shards.read_labels(workspace.project.prepared("mine"))


def test_a_few_bad_samples_are_named_and_counted_and_many_stop_the_run(workspace, table, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(images.encode(np.ones((99, 99, 3), np.uint8), ".jpg")[:700])
    table = table.astype({"yaw": object})
    table.loc[12, "yaw"] = "n/a"
    table.loc[[20, 21], "image"] = [str(tmp_path / "cut.jpg"), "=gone.jpg"]
    workspace.use_labels(pd.concat([table, table[:1]]))
    workspace.stage("plan")
    said = workspace.stage("prepare", "mine").err
    assert "157 of 161 faces kept, 3 unreadable, 1 repeated" in said
    assert (
        'labels.csv, row 14: yaw is "n/a", not a number' in said and "cut.jpg: the image is damaged" in said
    )
    assert "'=gone.jpg" in (workspace.project.prepared("mine") / "dropped.csv").read_text()
    table.loc[30:50, "yaw"] = ""
    workspace.use_labels(table)
    workspace.prepare()
    assert "more than the 5%" in workspace.failing_stage("validate", "mine")
    assert "Failed" in data_docs(workspace)


def test_great_expectations_stops_bad_labels(workspace, table):
    table.loc[3, "pitch"] = 972
    workspace.use_labels(pd.concat([table, table[5:6].assign(yaw=1.0)]))
    workspace.prepare()
    workspace.project.validated("mine").unlink()
    said = workspace.failing_stage("validate", "mine")
    assert re.search(r"pitch is degrees.*row 5", said) and re.search(r"one label.*row 7", said)
    assert not workspace.project.validated("mine").exists()
    assert (workspace.project.reports / "data_docs/mine/index.html").exists()


def test_images_with_no_face_are_counted_and_too_many_stop_the_run(workspace, table, tmp_path):
    for number in range(6):
        (tmp_path / f"{number}.png").write_bytes(
            images.encode(np.full((60, 80, 3), number, np.uint8), ".png")
        )
    blank = table[:6].assign(
        image=sorted(map(str, tmp_path.glob("*.png"))), x=None, y=None, width=None, height=None
    )
    workspace.use_labels(pd.concat([blank, table[6:9]]))
    workspace.prepare()
    assert "cropped: true" in workspace.failing_stage("validate", "mine")
    workspace.edit({"datasets.mine.cropped": True})
    workspace.prepare()
    assert labels_of(workspace).loc[0, ["x", "y", "width", "height"]].tolist() == [0, 0, 80, 60]


def mounted(table, angles):
    turned = rotations.from_euler(angles) @ rotations.from_euler(table[AXES])
    return table.assign(**dict(zip(AXES, rotations.to_euler(turned).T, strict=True)))


@pytest.mark.parametrize(
    ("spoil", "tolerance"),
    [
        (lambda table: table.assign(yaw=-table.yaw), 1e-6),
        (lambda table: table.assign(pitch=-table.pitch), 1e-6),
        (lambda table: table.assign(pitch=table.roll, roll=-table.pitch), 1e-6),
        (lambda table: table.assign(**np.radians(table[AXES] * [1, 1, -1])), 1e-6),
        (lambda table: mounted(table, [35, 0, 0]), 5),
        (lambda table: mounted(table, [0, -15, 0]), 3),
        (lambda table: mounted(table, [0, 15, 0]), 3),
    ],
    ids=["yaw", "pitch", "swap", "radians", "in a car", "from above", "from below"],
)
def test_labels_against_the_faces_stop_the_run_and_the_given_line_fixes_them(
    workspace, table, spoil, tolerance
):
    workspace.use_labels(spoil(table))
    workspace.prepare()
    line = re.search(r"angles: \{.*\}", workspace.failing_stage("validate", "mine")).group()
    assert data_docs(workspace) == "Failed"
    workspace.edit({"datasets.mine.angles": parse_yaml(line, "")["angles"]})
    workspace.prepare()
    workspace.stage("validate", "mine")
    assert (
        rotations.geodesic(shards.matrices(labels_of(workspace)), rotations.from_euler(table[AXES])).max()
        < tolerance
    )


def test_score_obeys_the_split_and_refuses_flipped_labels(finished, model, heads, table, tmp_path):
    scored = json.loads(succeed("score", model, heads).out)
    row = pd.read_csv(finished.project.reports / "results.csv").iloc[0]
    assert scored == pytest.approx(row["n":"people"].to_dict())
    assert scored["n"] == round(scored["coverage"] * (pd.read_csv(heads).split == "test").sum())
    table.assign(yaw=-table.yaw).to_csv(tmp_path / "flipped.csv")
    assert "axes: [-yaw, pitch, roll]" in fail("score", model, tmp_path / "flipped.csv")


def test_wrong_labels_head_the_list_and_are_drawn(workspace, table):
    table = table[:120].reset_index(drop=True)
    table.loc[[7, 30], "yaw"] += 50
    table.loc[90, "pitch"] -= 45
    workspace.use_labels(table)
    succeed("labels", "mine", cwd=workspace.root)
    listed = pd.read_csv(workspace.project.reports / "labels-disagreements.csv")
    assert len(listed) == 120 and {*listed.label[:3]} == {f"labels.csv, row {row}" for row in (9, 32, 92)}
    assert images.decode((workspace.project.reports / "labels.jpg").read_bytes()).shape == (960, 1536, 3)


def people(count, frames=5, **columns):
    subjects = np.repeat([f"p{number}" for number in range(count)], frames)
    names = [f"{subject}/{index}" for index, subject in enumerate(subjects)]
    blank = {"split": "", "held_out": False, "seen": False, "dropped": ""} | dict.fromkeys(
        [*AXES, "x", "y", "width", "height"], 1.0
    )
    return pd.DataFrame({"name": names, "digest": names, "subject": subjects} | blank | columns)


def sides(labels):
    parts = splits.split_protocol(Protocol(train=["a"], test=["a"]), {"a": labels})
    return {side: select(labels, each["a"]) for side, each in parts.items()}


@pytest.mark.parametrize("count", [3, 4, 12, 300])
def test_every_side_has_people_of_its_own(count):
    subjects = [set(rows.subject) for rows in sides(people(count)).values()]
    assert all(subjects) and sum(map(len, subjects)) == len(set.union(*subjects)) == count


@pytest.mark.parametrize("count", range(8, 16))
def test_no_one_person_is_a_whole_held_out_side(count):
    assert all(rows.subject.nunique() >= 2 for rows in sides(people(count)).values())


def test_people_whom_a_starting_model_knows_stay_in_training():
    labels = people(30)
    before = sides(labels)
    known = [before[side].subject.iloc[0] for side in ("validation", "test")]
    after = sides(labels.assign(seen=labels.subject.isin(known)))
    assert set(known) <= set(after["train"].subject)
    assert set(before["test"].subject) - set(known) <= set(after["test"].subject)


@pytest.mark.parametrize("first", range(10))
def test_beside_a_starting_model_each_side_still_has_two_people(first):
    labels = people(16)
    parts = sides(labels.assign(seen=labels.subject.isin([f"p{first + each}" for each in range(6)])))
    assert all(
        parts[side].subject.nunique() >= 2 and not parts[side].seen.any() for side in ("validation", "test")
    )


def test_new_people_move_no_one():
    before, after = sides(people(100)), sides(people(150))
    assert all(set(before[side].subject) <= set(after[side].subject) for side in before)


def test_two_datasets_without_subjects_may_have_groups_of_one_name():
    tables = {name: people(9).assign(digest=lambda rows, name=name: name + rows.digest) for name in "ab"}
    tables = {name: rows.assign(subject="~:" + rows.subject) for name, rows in tables.items()}
    assert splits.split_protocol(Protocol(train=["a"], test=["b"]), tables)["test"]["b"]["faces"] == 45


def test_a_copy_of_a_test_image_is_not_trained_on():
    labels = people(30)
    clean = sides(labels)
    labels.loc[clean["train"].index[0], "digest"] = clean["test"].digest.iloc[0]
    assert sides(labels)["train"].index.tolist() == clean["train"].index[1:].tolist()


def test_a_person_on_both_sides_and_a_dataset_of_two_are_refused():
    with pytest.raises(HeadposeError, match='Subject "p0" is in the'):
        sides(people(9, split=["test"] + ["train"] * 44))
    with pytest.raises(HeadposeError, match="too few faces"):
        sides(people(3, frames=1))


def test_without_subjects_a_new_row_moves_no_face_and_the_user_is_told(workspace, table):
    def sides_of_names():
        workspace.prepare()
        assert "no subject column" in workspace.stage("split", "mine").err
        manifests = [
            json.loads(workspace.project.manifest("mine", each).read_text()) for each in ("train", "test")
        ]
        parts = {side: part["mine"] for manifest in manifests for side, part in manifest.items()}
        return {name: side for side in parts for name in select(labels_of(workspace), parts[side]).name}

    for number, image in enumerate(table.image):
        shutil.copyfile(image, workspace.root / f"frame_{number}.jpg")
    frames = table.drop(columns="subject").assign(image=[f"frame_{number}.jpg" for number in table.index])
    workspace.use_labels(frames.drop(77))
    before = sides_of_names()
    workspace.use_labels(frames.sample(frac=1, random_state=0))
    assert before.items() < sides_of_names().items()


def test_score_takes_the_protocols_test_part_and_leaves_out_what_the_model_has_seen(
    workspace, model, table, tmp_path
):
    table = table.assign(subject=table.groupby("subject").ngroup())
    workspace.use_labels(table)
    workspace.edit({"grid.variants": ["brief"]})
    workspace.split()
    workspace.train("mine-brief-0")
    own, trained = (
        workspace.project.model("mine-brief-0"),
        Card.load(workspace.project.model("mine-brief-0")).data["mine"]["faces"],
    )
    scores = json.loads((workspace.project.evaluation("mine-brief-0") / "scores.json").read_text())["scores"]
    assert json.loads(succeed("score", own, "mine", cwd=workspace.root).out) == scores["mine"]

    outside = succeed("score", own, workspace.root / "labels.csv", cwd=tmp_path)
    assert (
        json.loads(outside.out)["n"] == len(table) - trained and f"Leaving out {trained} faces" in outside.err
    )
    strangers = (
        read_heads(Path(table.image[0]).with_name("labels.csv")).dropna().drop(columns="split")[200:240]
    )
    strangers.assign(subject=strangers.groupby("subject").ngroup()).to_csv(tmp_path / "strangers.csv")
    assert json.loads(succeed("score", own, tmp_path / "strangers.csv").out)["n"] == 40


def test_a_datasets_own_column_names_can_be_declared(workspace, table):
    workspace.use_labels(table[:20].rename(columns={"image": "File", "yaw": "pan", "pitch": "tilt"}))
    line = re.search(r"columns: \{.*\}", workspace.failing_stage("plan")).group()
    workspace.edit({"datasets.mine.columns": parse_yaml(line, "")["columns"]})
    workspace.prepare()
    assert np.allclose(labels_of(workspace)[AXES], table[:20][AXES])


def test_the_cache_keeps_only_the_faces_of_todays_grid(workspace, table):
    workspace.edit({"grid.variants": ["brief"], "datasets.mine.check_geometry": False})
    for yaw in 1.0, 2.0:
        workspace.use_labels(table[:60].assign(yaw=yaw))
        workspace.prepare()
        workspace.train("mine-brief-0")
        assert len(list(workspace.project.cache.glob("faces/*.rgb"))) == 2  # training and validation


def test_prepare_and_predict_mean_the_same_face_beside_a_passenger(workspace, real_data, model, tmp_path):
    face = images.decode((real_data / "BIWI/01/frame_00166_rgb.png").read_bytes())[140:400, 230:470]
    cabin = np.hstack(
        [face.repeat(2, 0).repeat(2, 1), np.vstack([face, face * 0])]
    )  # the passenger is larger
    (tmp_path / "cabin.png").write_bytes(images.encode(cabin, ".png"))
    workspace.use_labels(pd.DataFrame([{"image": tmp_path / "cabin.png", "yaw": 0, "pitch": 0, "roll": 0}]))
    workspace.edit({"datasets.mine.region": [0.6, 0, 0.4, 1]})
    workspace.prepare()
    rows = succeed(
        "predict", model, tmp_path / "cabin.png", "--main-face", "--region", "0.6,0,0.4,1", "--json"
    ).out
    assert json.loads(rows)["x"] == labels_of(workspace).x[0] > 480
