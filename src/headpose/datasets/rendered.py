"""The built-in heads as a dataset, and pictures with no head."""

import math
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from headpose.datasets.sample import Label, Listing, Sample
from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.rendering.scene import VIEWS_PER_PERSON, render_empty, render_person
from headpose.storage import images
from headpose.storage.processes import in_processes
from headpose.study.dataset import Render

TEST_EVERY = 16


def list_samples(render: Render, folder: Path) -> Listing:
    """Render the heads into the folder."""
    people = range(math.ceil(render.count / VIEWS_PER_PERSON))
    chunks = in_processes(partial(write_people, folder, render), people, "render", "people", chunk=8)
    return Listing("rendered", [sample for samples in chunks for sample in samples][: render.count])


def subject_prefix(seed: int) -> str:
    return f"head_{seed}_"


def write_people(folder: Path, render: Render, people: Sequence[int]) -> list[Sample]:
    cv2.setNumThreads(1)
    samples = []
    for person in people:
        subject = f"{subject_prefix(render.seed)}{person}"
        split = "test" if person % TEST_EVERY == 1 else "train"
        for number, view in enumerate(render_person(render.seed, person, render.range)):
            (path := folder / f"{subject}_{number}.jpg").write_bytes(images.encode(view.image, ".jpg"))
            # MTCNN has to find a test head that it could, as in a photo. It finds none from behind.
            boxless = split == "test" and render.range == "front"
            label = partial(Label, view.angles, None if boxless else view.box, landmarks=view.landmarks)
            samples.append(Sample(path.name, str(path), "", path.name, label, subject, split))
    return samples


def write_dataset(render: Render, folder: Path) -> Path:
    """Render the heads into the folder, and return the path of a CSV of their labels."""
    rows = []
    for sample in list_samples(render, folder).samples:
        label = sample.read_label()
        figures = zip(AXES + BOX, [*label.angles, *(() if label.box is None else label.box)], strict=False)
        rows.append({"image": sample.name, "subject": sample.subject, "split": sample.split} | dict(figures))
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False, float_format="%.4f")
    return folder / "labels.csv"


def empty_scenes(seed: int, count: int, size: int) -> np.ndarray:
    """Return RGB pictures with no head. Shape: (count, size, size, 3)."""
    chunks = in_processes(partial(_render_empty, seed, size), range(count), "render", "backdrops", chunk=256)
    return np.concatenate(list(chunks))


def _render_empty(seed: int, size: int, numbers: Sequence[int]) -> np.ndarray:
    return np.array([render_empty(seed, number, size) for number in numbers])
