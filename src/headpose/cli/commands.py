"""What each command does. Each loads only the libraries that it needs."""

import json
import logging
import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from headpose.errors import HeadposeError, UsageError, suggest
from headpose.registry.uris import is_path, model_folder
from headpose.study.config import Study
from headpose.study.dataset import Dataset
from headpose.study.params import load_study
from headpose.study.project import Project

if TYPE_CHECKING:
    from headpose.evaluation.standalone import Data

log = logging.getLogger(__name__)


def init(
    folder: Path, study: str, data: list[tuple[str, str]], changes: list[tuple[str, str]], force: bool
) -> None:
    from headpose.cli.scaffold import scaffold
    from headpose.study.compose import compose

    project = Project(folder.absolute())
    located = [(name, project.relative(path)) for name, path in data]
    changes = [(key, relocated(project, key, value)) for key, value in changes]
    scaffold(project, compose(study, located, changes), force)
    log.info(f"Made the {study} study. Next: cd {shlex.quote(str(folder))} && dvc repro")


def relocated(project: Project, key: str, value: str) -> str:
    """A model or weights file is given from here, and read from the project."""
    names_a_file = (
        key.endswith(("init_from", "teacher", "weights")) and is_path(value) and os.path.lexists(value)
    )
    return json.dumps(project.relative(value)) if names_a_file else value


def score(model: str, data: str, cropped: bool) -> None:
    from headpose.datasets.lineage import read_lineage
    from headpose.evaluation.standalone import score

    with model_folder(model) as folder:
        print(json.dumps(score(folder, read_lineage(folder, Project(Path.cwd())), find_data(data, cropped))))


def labels(data: str, out: Path, cropped: bool) -> None:
    from headpose.evaluation.standalone import draw_labels

    if out.suffix.lower() not in (".jpg", ".png"):
        raise UsageError(f"--out {out}: name a .jpg or .png file.")
    draw_labels(find_data(data, cropped), out, listed := out.with_name(f"{out.stem}-disagreements.csv"))
    log.info(
        f"Wrote {out}. Blue should follow the nose, green point down, and red leave the person's left ear.\n"
        f"Its last rows disagree most with the built-in model, whose axes are pale. All rows: {listed}."
    )


def find_data(data: str, cropped: bool) -> Data:
    """Return the dataset at a path, or one that params.yaml names, with all that it declares."""
    from headpose.evaluation.standalone import Data

    project, found = Project(Path.cwd()), Data(Dataset(path=data))
    if project.params.exists():
        study = load_study(project.params)
        for name, known in study.datasets.items():
            if known.path and (name == data or project.locate(known.path).resolve() == Path(data).resolve()):
                divided = any(name in each.train and name in each.test for each in study.protocols.values())
                located = known.model_copy(update={"path": str(project.locate(known.path))})
                found = Data(located, name, project.identity, divided)
    return found._replace(
        dataset=found.dataset.model_copy(update={"cropped": cropped or found.dataset.cropped})
    )


def ui(port: int) -> None:
    from headpose.registry.server import serve

    serve(Project(Path.cwd()), port)


def rollback(protocol: str | None, to: int | None, unpin: bool) -> None:
    from headpose.registry.champion import Registry
    from headpose.registry.store import open_store

    project = Project(Path.cwd())
    study = load_study(project.params)
    if protocol is None and len(study.grid.protocols) == 1:
        protocol = study.grid.protocols[0]
    if protocol is None or protocol not in study.protocols:
        raise UsageError(f"Name the protocol to roll back. {suggest(protocol, study.protocols)}")
    with open_store(project, study.name) as store:
        registry = Registry(store, protocol)
        print(registry.unpin() if unpin else registry.roll_back(to))


def run(jobs: int | None) -> None:
    from headpose.stages.repro import repro

    print(repro(*study_here(jobs)))


def status(jobs: int | None) -> None:
    from headpose.cli.status import status

    print(status(*study_here(jobs)))


def study_here(jobs: int | None) -> tuple[Project, Study, int]:
    """Return the project of this folder, its study, and how many jobs to run at a time."""
    from headpose.stages.dvc_yaml import refuse_outdated
    from headpose.stages.shares import gpus

    study = load_study((project := Project(Path.cwd())).params)
    if not project.pipeline.exists():
        raise HeadposeError(f"No dvc.yaml in {project.root}. Restore it from git, or run: headpose init")
    refuse_outdated(project)
    return project, study, min(jobs or len(gpus()) or 1, len(study.jobs))


def stage(stage: str, name: str) -> None:
    from headpose.stages.dvc_yaml import refuse_outdated
    from headpose.stages.run import run
    from headpose.stages.work import Work

    refuse_outdated(project := Project(Path.cwd()))
    if said := run(project, Work(stage, name)):
        print(said)


def upgrade() -> None:
    from headpose.cli.upgrade import upgrade

    print(upgrade(Project(Path.cwd())))
