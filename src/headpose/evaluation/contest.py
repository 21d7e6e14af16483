"""Compare models on the faces that none of them has been trained on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from headpose.datasets import lineage, shards
from headpose.datasets.parts import Part, select
from headpose.datasets.sightings import FaceReader, rotations_of
from headpose.geometry.rotations import geodesic
from headpose.storage.files import read_json
from headpose.study.project import Project


def errors_on_unseen_faces(
    project: Project, parts: dict[str, Part], models: Sequence[Path]
) -> list[float] | None:
    """Return each model's mean geodesic error, or None if they have seen every face between them."""
    sources = lineage.joint_lineage(models, project)
    scorers, errors = [FaceReader(model) for model in models], []
    for name, part in parts.items():
        project.fetch(prepared := project.prepared(name))
        labels = shards.read_labels(prepared)
        scope = lineage.scope_of(read_json(prepared / shards.SUMMARY)["kind"], project.identity, name)
        faces = select(labels[~lineage.seen(sources, labels, scope)], part)
        true = shards.matrices(faces)
        errors.append([geodesic(rotations_of(each.estimate(prepared, faces)), true) for each in scorers])
    joined = np.concatenate(errors, axis=1)
    return joined.mean(axis=1).tolist() if joined.size else None
