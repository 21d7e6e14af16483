"""Read a dataset of any format, find its faces, and write it as shards."""

import tempfile
from pathlib import Path

from headpose.config import Study
from headpose.datasets import formats, rendered, shards
from headpose.datasets.preparation import prepare_listing
from headpose.files import write_json
from headpose.project import Project


def prepare(project: Project, study: Study, name: str) -> None:
    dataset, folder = study.datasets[name], project.prepared(name)
    if not project.planned("datasets", name):  # no job uses it, so it need not exist
        write_json(folder / shards.SUMMARY, {})
    elif dataset.render:
        with tempfile.TemporaryDirectory() as scratch:
            listing = formats.list_dataset(rendered.write_dataset(dataset.render, Path(scratch)))
            prepare_listing(name, listing._replace(kind="rendered"), dataset, folder)
    else:
        prepare_listing(name, formats.list_dataset(project.locate(str(dataset.path))), dataset, folder)
