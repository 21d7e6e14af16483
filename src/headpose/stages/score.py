"""Score any model on any dataset, outside a study."""

import tempfile
from pathlib import Path

from headpose.config import Dataset
from headpose.datasets import formats, shards, splits
from headpose.datasets.preparation import prepare_listing
from headpose.errors import HeadposeError
from headpose.evaluation.scoring import Scorer, summarize


def score(model: Path, data: Path, cropped: bool = False) -> dict[str, float]:
    scorer, listing = Scorer(model), formats.list_dataset(data)
    tested = [sample for sample in listing.samples if sample.split == "test"] or listing.samples
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "faces"
        prepare_listing(
            data.name, listing._replace(samples=tested), Dataset(path="", cropped=cropped), folder
        )
        labels = shards.read_labels(folder)
        if splits.kept(labels).empty:
            raise HeadposeError(
                f"No face was found in {data}. Give boxes, or --cropped if each image is one face."
            )
        part = splits.describe(data.name, "test", labels, set())
        return summarize(scorer.predict(folder, part), part)
