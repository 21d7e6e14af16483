"""The faces of one job, decoded, with what its teacher and its starting model add to their labels."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from headpose.datasets import shards
from headpose.datasets.decoded import DecodedFaces, decode_once
from headpose.datasets.parts import Part, select
from headpose.datasets.sightings import FaceReader, rotations_of
from headpose.evaluation.model_labels import distilled_labels, with_landmarks
from headpose.geometry.crop import Crop
from headpose.geometry.offset import Offset
from headpose.stages.housekeeping import decoded_file
from headpose.storage.files import read_json
from headpose.study.config import Job
from headpose.study.project import Project


class JobFaces(NamedTuple):
    """The protocol's labels lose their offset, so that they agree with the extra ones, and with a mirror."""

    own: list[DecodedFaces]
    extra: list[DecodedFaces]
    validation: list[DecodedFaces]
    offset: Offset


class Share(NamedTuple):
    """One dataset's faces on one side of the split."""

    prepared: Path
    hash: str
    labels: pd.DataFrame


def job_faces(project: Project, job: Job, models: dict[str, Path], framing: bool) -> JobFaces:
    settings, manifest = job.settings, read_json(project.manifest(job.protocol, "train"))

    def shares(parts: dict[str, Part]) -> list[Share]:
        folders = {project.prepared(name): part for name, part in parts.items()}
        return [
            Share(each, part["hash"], select(shards.read_labels(each), part))
            for each, part in folders.items()
        ]

    def decode(share: Share, crop: Crop, offset: Offset, teacher: Path | None = None) -> DecodedFaces:
        faces = decode_once(share.prepared, share.labels, crop, decoded_file(project, share.hash, crop))
        true = distilled_labels(teacher, share.prepared, share.labels) if teacher else faces.rotations
        landmarks = shards.landmarks(share.labels, crop) if framing else None
        return replace(faces, rotations=offset.removed(true), landmarks=landmarks)

    own, offset = shares(manifest["train"]), Offset()
    extra = shares(read_json(project.manifest(job.protocol, f"extra/{job.arm}")))
    if "init_from" in models:
        start = FaceReader(models["init_from"])
        offset = start.card.offset
        if framing or settings.learn_offset:
            own, seen_offset = as_seen_by(start, own)
            offset = seen_offset if settings.learn_offset else offset
    return JobFaces(
        [decode(share, settings.training_crop, offset, models.get("teacher")) for share in own],
        [decode(share, settings.training_crop, Offset()) for share in extra],
        [decode(share, settings.crop, offset) for share in shares(manifest["validation"])],
        offset,
    )


def as_seen_by(start: FaceReader, shares: list[Share]) -> tuple[list[Share], Offset]:
    """Return the faces with the starting model's landmarks, and their labels' offset from its network."""
    seen = [start.estimate(share.prepared, share.labels) for share in shares]
    true = np.concatenate([shards.matrices(share.labels) for share in shares])
    offset = Offset.between(start.card.offset.removed(np.concatenate([*map(rotations_of, seen)])), true)
    marked = [
        each._replace(labels=with_landmarks(each.labels, own)) for each, own in zip(shares, seen, strict=True)
    ]
    return marked, offset
