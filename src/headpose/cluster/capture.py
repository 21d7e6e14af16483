"""Take a project's snapshot. Each command has its own rule for where the data may be."""

import logging
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path

from headpose.cluster import objects, tracking
from headpose.cluster.snapshot import Snapshot, Source, plugin_paths, weight_paths
from headpose.datasets import formats
from headpose.errors import HeadposeError
from headpose.files import digest, file_digest
from headpose.params import load_study
from headpose.project import Project
from headpose.provenance import code_hash
from headpose.stages.plan import check_variant, content_hash

LIMIT = 100_000  # bytes: the snapshot is one argument of a command, and Linux allows 128 kB

Locate = Callable[[Project, str, str | None], Source]  # from a path, and its name if it is a dataset

log = logging.getLogger(__name__)


def capture(project: Project, params: Path, image: str, locate: Locate) -> Snapshot:
    study = load_study(params)
    variants = [study.variants[name] for name in study.grid.variants]
    data = {name: path for name in study.used_datasets if (path := study.datasets[name].path)}
    weights = sorted({path for each in variants for path in weight_paths(each)})
    snapshot = Snapshot(
        params=params.read_text(encoding="utf-8-sig"),
        identity=project.identity,
        commit=project.commit(),
        image=image,
        plugins={path: read_plugin(project, path) for each in variants for path in plugin_paths(each)},
        datasets={name: locate(project, path, name) for name, path in data.items()},
        weights={path: locate(project, path, None) for path in weights},
    )
    if (size := len(snapshot.text())) > LIMIT:
        raise HeadposeError(
            f"params.yaml, its .py files and the list of its .dvc files take {size:,} bytes, and {LIMIT:,} "
            "can travel with a run. Move code into the image, or `dvc add` folders in place of single files."
        )
    return snapshot


def check_choices(project: Project, snapshot: Snapshot) -> None:
    """Make plan's check of each variant's network and loss, which needs neither the data nor a GPU."""
    study = snapshot.study_without_devices
    with chdir(project.root):
        for name in study.grid.variants:
            check_variant(
                project, name, study.variants[name], [snapshot.plugins, code_hash("headpose.stages.train")]
            )


def read_plugin(project: Project, path: str) -> str:
    if not (file := objects.inside(project.root, path)).is_file():
        raise HeadposeError(f"params.yaml names {path}, and there is no such file. Correct the path.")
    return file.read_bytes().decode(errors="replace")


def tracked(project: Project, path: str, dataset: str | None) -> Source:
    path = project.relative(str(project.locate(path)))
    outputs = tracking.find_outputs(project, path, with_images=dataset is not None)
    return Source(
        version=digest([path, outputs]), path=path, remote=tracking.connect(project), outputs=outputs
    )


def on_disk(project: Project, path: str, dataset: str | None) -> Source:
    found = project.locate(path)
    if not found.exists():
        version = "absent"
    elif dataset:
        version = content_hash(project, dataset, found)
    else:
        version = digest([file_digest(file) for file in [found, *sorted(found.rglob("*"))] if file.is_file()])
    return Source(version=version, path=str(found))


def pushed(project: Project, path: str, dataset: str | None) -> Source:
    """For `submit`: only what is whole on S3."""
    source = tracked(project, path, dataset)
    if not str(source.remote).startswith("s3://"):
        raise HeadposeError(
            "DVC's default remote is not on S3. Run: dvc remote add --default NAME s3://BUCKET/dvc"
        )
    tracking.check_pushed(project, source.outputs)
    return source


def tracked_if_possible(project: Project, path: str, dataset: str | None) -> Source:
    """For `compile`, which only warns."""
    try:
        return tracked(project, path, dataset)
    except HeadposeError as error:
        log.warning(f"warning: {error}\nUntil then, this pipeline can run only on this machine.")
        return on_disk(project, path, dataset)


def on_disk_if_possible(project: Project, path: str, dataset: str | None) -> Source:
    """For `run`: the files as they are, and the remote's only where they have not been pulled."""
    if (found := project.locate(path)).exists():
        return on_disk(project, path, dataset)
    if not any(tracking.holders(project, [project.relative(str(found))]).values()):
        raise HeadposeError(formats.missing(dataset, found) if dataset else f"{found} does not exist.")
    return tracked(project, path, dataset)
