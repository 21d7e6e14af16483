"""Wherever a model is asked for, it may be a folder or an MLflow URI."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from headpose.errors import HeadposeError
from headpose.study.project import Project

if TYPE_CHECKING:  # the light install has no pydantic
    from headpose.study.config import Study


def is_uri(model: str | Path) -> bool:
    return str(model).startswith(("models:/", "runs:/"))


@contextmanager
def model_folder(model: str | Path) -> Iterator[Path]:
    """Yield a model folder as given, or a temporary copy of the one behind a URI."""
    if not is_uri(model):
        yield Path(model)
        return
    try:
        from headpose.registry.store import download_model
    except ModuleNotFoundError as error:
        raise HeadposeError(f"{model} needs {error.name}. Install mlflow, or give a model folder.") from None
    with download_model(Project(Path.cwd()), str(model)) as folder:
        yield folder


def is_own(project: Project, study: Study, model: str) -> bool:
    """Say whether a model is from this project's registry, or from its runs."""
    registered = tuple(
        f"models:/{study.name}-{protocol}{mark}" for protocol in study.protocols for mark in "@/"
    )
    return model.startswith(registered) or project.relative(model).startswith("runs/")
