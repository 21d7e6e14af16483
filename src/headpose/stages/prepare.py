"""Read a dataset of any format, find its faces, and write it as shards."""

import tempfile
from pathlib import Path

from headpose.datasets import formats
from headpose.datasets.preparation import prepare_listing
from headpose.study.plan import Plan
from headpose.study.project import Project


def prepare(project: Project, plan: Plan, name: str) -> None:
    dataset, folder = plan.study.datasets[name], project.prepared(name)
    if not dataset.render:
        prepare_listing(
            name, formats.list_dataset(project.locate(plan.paths[name]), dataset.columns), dataset, folder
        )
        return
    from headpose.datasets.rendered import list_samples

    with tempfile.TemporaryDirectory() as scratch:
        prepare_listing(name, list_samples(dataset.render, Path(scratch)), dataset, folder)
