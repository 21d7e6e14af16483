"""Score any model on any dataset, or draw a dataset's labels, outside the pipeline."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd

from headpose.datasets import formats, geometry_check, shards, splits
from headpose.datasets.parts import kept
from headpose.datasets.preparation import prepare_listing
from headpose.datasets.sample import Listing
from headpose.errors import HeadposeError
from headpose.evaluation.label_sheet import SHEET_FACES, label_sheet
from headpose.evaluation.scoring import Scorer, summarize
from headpose.storage import images
from headpose.storage.files import atomically
from headpose.study.config import Dataset


def score(model: Path, dataset: Dataset) -> dict[str, float]:
    scorer, listing = Scorer(model), formats.list_dataset(Path(str(dataset.path)))
    tested = [sample for sample in listing.samples if sample.split == "test"] or listing.samples
    with prepared(listing._replace(samples=tested), dataset) as (folder, labels):
        if dataset.check_geometry and (faults := geometry_check.faults(folder, labels, dataset.angles)):
            raise HeadposeError("\n".join([*faults, "Then give the dataset's name as DATA."]))
        part = splits.describe(folder.name, "test", labels, set())
        return summarize(scorer.predict(folder, part), part)


def draw_labels(dataset: Dataset, out: Path) -> None:
    listing = formats.list_dataset(Path(str(dataset.path)))
    spread = np.unique(np.linspace(0, len(listing.samples) - 1, 5 * SHEET_FACES).astype(int))
    with prepared(listing._replace(samples=[listing.samples[i] for i in spread]), dataset) as (
        folder,
        labels,
    ):
        sheet = label_sheet(folder, kept(labels))
    with atomically(out) as partial:
        partial.write_bytes(images.encode(sheet, out.suffix))


@contextmanager
def prepared(listing: Listing, dataset: Dataset) -> Iterator[tuple[Path, pd.DataFrame]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "faces"
        prepare_listing(Path(str(dataset.path)).name, listing, dataset, folder)
        if kept(labels := shards.read_labels(folder)).empty:
            raise HeadposeError(
                f"No face was found in {dataset.path}. Give boxes, or --cropped if each image is one face."
            )
        yield folder, labels
