"""From a listing of samples to a prepared dataset."""

import logging
import tempfile
from pathlib import Path

import pandas as pd

from headpose.datasets import shards
from headpose.datasets.extraction import Extractor
from headpose.datasets.sample import REPEATED, UNREADABLE, Listing
from headpose.geometry import rotations
from headpose.geometry.crop import BOX
from headpose.inference.mtcnn_graphs import write_graphs
from headpose.storage.files import write_csv, write_json
from headpose.storage.processes import in_processes
from headpose.study.dataset import Angles, Dataset

NAMED = 10  # unreadable samples that a message lists

log = logging.getLogger(__name__)


def prepare_listing(name: str, listing: Listing, dataset: Dataset, folder: Path) -> None:
    """Write the shards, the label table, a summary, and the list of what was dropped and why."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as graphs:
        write_graphs(Path(graphs))
        extract = Extractor(Path(graphs), dataset, listing.angle_limit)
        chunks = in_processes(extract, listing.samples, f"prepare {name}", "faces", chunk=64)
        labels = shards.write_pixels(chunks, folder)
    matrices = dataset.angles.convention.to_camera(labels[rotations.AXES])
    labels[shards.MATRIX] = pd.DataFrame(matrices.reshape(-1, 9))
    if dataset.angles != Angles():
        labels[rotations.AXES] = rotations.to_euler(matrices)
    angles = labels[rotations.AXES].abs()
    labels[rotations.AXES] = labels[rotations.AXES].mask((angles > 180) & (angles <= 360), rotations.wrap)
    if not listing.has_subjects:
        from headpose.datasets.groups import group_faces

        labels["subject"] = group_faces(labels)
    repeated = (labels.dropped == "") & labels.duplicated(["name", "split", "subject", *rotations.AXES, *BOX])
    labels.loc[repeated, "dropped"] = REPEATED
    labels.loc[repeated, "detail"] = labels.origin + ": the same as an earlier row"

    dropped = labels[labels.dropped != ""]
    counts = {reason: int(count) for reason, count in dropped.dropped.value_counts().items()}
    write_csv(folder / "dropped.csv", dropped[["name", "dropped", "detail"]])
    reasons = "".join(f", {count:,} {reason}" for reason, count in counts.items())
    log.info(f"{name}: {len(labels) - len(dropped):,} of {len(labels):,} faces kept{reasons}.")
    name_unreadable(name, dropped.detail[dropped.dropped == UNREADABLE])

    labels.drop(columns=["detail", "thumbnail"]).to_parquet(folder / shards.LABELS)
    summary = {
        "format": 2,
        "kind": listing.kind,
        "has_subjects": listing.has_subjects,
        "listed": len(labels),
        "dropped": counts,
    }
    write_json(folder / shards.SUMMARY, summary)


def name_unreadable(name: str, details: pd.Series) -> None:
    lines = [f"  {detail}" for detail in details[:NAMED]]
    if len(details) > NAMED:
        lines.append(f"  and {len(details) - NAMED:,} more, in the prepared dataset's dropped.csv")
    if lines:
        log.warning("\n".join([f"{name}: these samples are unreadable:", *lines]))


def unreadable_fault(labels: pd.DataFrame, dataset: Dataset) -> str | None:
    if (count := (labels.dropped == UNREADABLE).sum()) <= dataset.max_unreadable * len(labels):
        return None
    return (
        f"{count:,} of {len(labels):,} samples are unreadable, more than the {dataset.max_unreadable:.0%} "
        "that max_unreadable allows. Fix those that were named, or delete them from the dataset."
    )
