"""A rollback, kept in the project, so that it outlives the MLflow store."""

import shutil
from pathlib import Path

from headpose.storage.files import read_json, write_json
from headpose.study.project import Project


def pinned_model(project: Project, name: str) -> str | None:
    """Return the hash of the model that a registered model is pinned to."""
    return read_pins(project).get(name)


def pinned_copy(project: Project, name: str) -> Path:
    return project.cache / "pinned" / name


def read_pins(project: Project) -> dict[str, str]:
    return read_json(project.pins)["models"] if project.pins.exists() else {}


def record_pin(project: Project, name: str, model: str | None, folder: Path | None = None) -> None:
    """Note a pin, with a copy of its model, or that there is none."""
    pins = {each: pinned for each, pinned in (read_pins(project) | {name: model}).items() if pinned}
    shutil.rmtree(pinned_copy(project, name), ignore_errors=True)
    if folder:
        shutil.copytree(folder, pinned_copy(project, name))
    if pins:
        write_json(project.pins, {"format": 1, "models": pins})
    else:
        project.pins.unlink(missing_ok=True)
