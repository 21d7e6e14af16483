"""Score any model on any dataset, or draw a dataset's labels, outside the pipeline."""

import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from headpose.datasets import formats, geometry_check, lineage, shards, splits
from headpose.datasets.parts import kept
from headpose.datasets.preparation import prepare_listing, unreadable_fault
from headpose.datasets.sample import Listing
from headpose.errors import HeadposeError, people
from headpose.evaluation.label_sheet import disagreements, label_sheet
from headpose.evaluation.scoring import Scorer, summarize
from headpose.storage import images
from headpose.storage.files import atomically, write_csv
from headpose.study.dataset import Dataset

log = logging.getLogger(__name__)


class Data(NamedTuple):
    """A dataset, with what its project knows of it."""

    dataset: Dataset
    name: str = ""
    project: str = ""  # its identity
    divided: bool = False  # a protocol both trains and tests on it

    def listing(self) -> Listing:
        return formats.list_dataset(Path(str(self.dataset.path)), self.dataset.columns)


def score(model: Path, sources: list[lineage.Source], data: Data) -> dict[str, float]:
    """Score the test part, without the faces and people that the model has been trained on."""
    scorer, listing, dataset = Scorer(model), data.listing(), data.dataset
    if listing.has_subjects or any(each.split == "test" for each in listing.samples):  # no need to open all
        rows = pd.DataFrame(listing.samples)[["subject", "split", "held_out"]].assign(dropped="", seen=False)
        chosen = splits.test_rows(rows, data.divided).index
        listing = listing._replace(samples=[listing.samples[row] for row in chosen])
    with prepared(listing, dataset) as (folder, labels):
        if dataset.check_geometry and (faults := geometry_check.faults(folder, labels, dataset.angles)):
            raise HeadposeError("\n".join([*faults, "Then give the dataset's name as DATA."]))
        tested = labels if listing.has_subjects else splits.test_rows(labels.assign(seen=False), data.divided)
        seen = lineage.seen(sources, labels, lineage.scope_of(listing.kind, data.project, data.name))
        if kept(unseen := tested[~seen[tested.index]]).empty:
            raise HeadposeError(
                f"The model has been trained on everyone in {dataset.path}. Score it on others."
            )
        if left_out := len(kept(tested)) - len(kept(unseen)):
            known = kept(tested).subject.nunique() - kept(unseen).subject.nunique()
            log.info(f"Leaving out {left_out:,} faces of {people(known)} whom the model has been trained on.")
        part = splits.describe(folder.name, "test", unseen, set())
        return summarize(scorer.predict(folder, part), part) | ({"left_out": left_out} if left_out else {})


def draw_labels(data: Data, out: Path, listed: Path) -> None:
    """Write the sheet, and the list of disagreements."""
    with prepared(data.listing(), data.dataset) as (folder, labels):
        judged = disagreements(folder, kept(labels))
        sheet = label_sheet(folder, kept(labels), judged)
    write_csv(listed, judged)
    with atomically(out) as partial:
        partial.write_bytes(images.encode(sheet, out.suffix))


@contextmanager
def prepared(listing: Listing, dataset: Dataset) -> Iterator[tuple[Path, pd.DataFrame]]:
    with tempfile.TemporaryDirectory() as scratch:
        prepare_listing(Path(str(dataset.path)).name, listing, dataset, folder := Path(scratch) / "faces")
        labels = shards.read_labels(folder)
        if fault := unreadable_fault(labels, dataset):
            raise HeadposeError(f"{dataset.path}: {fault}")
        if kept(labels).empty:
            raise HeadposeError(
                f"No face was found in {dataset.path}. Give boxes, or --cropped if each image is one face."
            )
        yield folder, labels
