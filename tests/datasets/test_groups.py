"""Groups, where a label file names no subjects, and whom a model has seen."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headpose.datasets.groups import group_faces
from headpose.datasets.lineage import Source, pseudonym, seen

CLIPS, FRAMES = 12, 30
NAMES = {
    "folders": lambda clip, frame: f"people/{clip}/{frame}.jpg",
    "prefixes": lambda clip, frame: f"images/take{clip}_{frame:04}_rgb.png",
    "one sequence": lambda clip, frame: f"frame_{clip * FRAMES + frame}.jpg",
    "shuffled numbers": lambda clip, frame: f"{(clip * FRAMES + frame) * 101 % 367}.jpg",
    "interleaved folders": lambda clip, frame: f"batch{frame % 4}/{(clip * FRAMES + frame) * 101 % 367}.jpg",
}


def clips(name, drift=2):
    """Each clip's frames drift from a picture of its own."""
    random = np.random.default_rng(0)
    steps = random.normal(0, drift, (CLIPS, FRAMES, 12, 12, 1))
    pixels = (
        (random.uniform(60, 200, (CLIPS, 1, 12, 12, 1)) + steps.cumsum(axis=1)).repeat(3, -1).clip(0, 255)
    )
    rows = [
        {"name": name(*index), "clip": index[0], "thumbnail": pixels[index].astype(np.uint8).tobytes()}
        for index in np.ndindex(CLIPS, FRAMES)
    ]
    return pd.DataFrame(rows).assign(split="", yaw=random.normal(0, 30, len(rows)))


@pytest.mark.parametrize("name", NAMES.values(), ids=NAMES)
def test_a_clip_stays_together_however_its_files_are_named(name):
    labels = clips(name)
    groups = group_faces(labels)
    assert groups.groupby(labels["clip"]).nunique().max() == 1 and groups.nunique() >= 7


@given(st.sampled_from(list(NAMES.values())[:3]), st.randoms(use_true_random=False))
def test_removing_and_reordering_rows_moves_no_one(name, random):
    labels = clips(name, drift=60)  # no near-duplicates
    rows = random.sample(range(len(labels)), len(labels) - 40)
    fewer = group_faces(labels.iloc[rows].reset_index(drop=True))
    assert fewer.tolist() == group_faces(labels).iloc[rows].tolist()


@pytest.mark.parametrize("folders", [1, 2])
def test_a_few_stray_files_move_no_one(folders):
    labels = clips(lambda clip, frame: f"day{clip % folders}/frame_{clip * FRAMES + frame}.jpg", drift=60)
    strays = labels[:3].assign(
        name=["day0/extra.jpg", "day0/photo_1.jpg", "day9/frame_1.jpg"], thumbnail=None
    )
    assert group_faces(pd.concat([labels, strays], ignore_index=True))[: len(labels)].equals(
        group_faces(labels)
    )


def test_folders_of_poses_are_not_taken_for_people():
    labels = clips(lambda clip, frame: f"{frame // 10}/person{clip}_{frame}.jpg", drift=60)
    labels["yaw"] = labels.name.str[0].astype(int) * 40 + labels.yaw / 10
    assert group_faces(labels).nunique() > 3


def table(subjects, prefix):
    return pd.DataFrame(
        {"subject": subjects, "digest": [f"{prefix}{row}" for row in range(len(subjects))]}
    ).assign(split="", name="a.jpg")


def test_a_serial_name_is_one_person_only_in_its_own_dataset():
    sources = [Source.of("ours", table(["1", "s02", "ann"], "old"))]
    others = table(["1", "s02", "ann", "9"], "new")
    assert seen(sources, others, "theirs").tolist() == [False, False, True, False]
    assert seen(sources, others, "ours").tolist() == [True, True, True, False]
    others.loc[3, "digest"] = "old0"  # a shared image shows that it is the same dataset
    assert seen(sources, others, "theirs").all()


def test_a_model_of_format_2_without_subjects_has_seen_all_of_its_own_dataset():
    sources, labels = (
        [Source(None, [pseudonym("block_12345678")], whole=["ours"])],
        table(["~:a", "~:b"], "x"),
    )
    assert seen(sources, labels, "ours").all() and not seen(sources, labels, "theirs").any()
