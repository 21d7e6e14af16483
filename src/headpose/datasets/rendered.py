"""Write the built-in heads as a CSV dataset, to be read like anyone's."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import pandas as pd

from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.rendering.scene import VIEWS_PER_PERSON, render_person
from headpose.storage import images
from headpose.storage.parallel import in_processes
from headpose.study.dataset import Render

TEST_EVERY = 16


def write_dataset(render: Render, folder: Path) -> Path:
    """Render the heads into the folder, and return the path of their CSV."""
    people = range(math.ceil(render.count / VIEWS_PER_PERSON))
    chunks = in_processes(partial(write_people, folder, render.seed), people, "render", "people", chunk=8)
    table = pd.DataFrame([row for rows in chunks for row in rows]).head(render.count)
    table.to_csv(folder / "labels.csv", index=False, float_format="%.4f")
    return folder / "labels.csv"


def write_people(folder: Path, seed: int, people: Sequence[int]) -> list[dict]:
    cv2.setNumThreads(1)
    rows = []
    for person in people:
        subject = f"head_{seed}_{person}"
        split = "test" if person % TEST_EVERY == 1 else "train"
        for number, view in enumerate(render_person(seed, person)):
            name = f"{subject}_{number}.jpg"
            (folder / name).write_bytes(images.encode(view.image, ".jpg"))
            # Test heads come without a box, so that MTCNN has to find them, as it would in a photo.
            box = {} if split == "test" else dict(zip(BOX, view.box, strict=True))
            angles = dict(zip(AXES, view.angles, strict=True))
            rows.append({"image": name, "subject": subject, "split": split} | angles | box)
    return rows
