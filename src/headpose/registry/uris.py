"""Wherever a model is asked for, it may be a folder, `builtin` or an MLflow URI."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from headpose.errors import HeadposeError
from headpose.inference.builtin import BUILTIN, builtin_folder
from headpose.registry import fetched
from headpose.study.project import Project


def is_uri(model: str | Path) -> bool:
    return str(model).startswith(("models:/", "runs:/"))


def is_path(model: str | Path) -> bool:
    return model != BUILTIN and not is_uri(model)


@contextmanager
def model_folder(model: str | Path) -> Iterator[Path]:
    """Yield a model folder as given, or a temporary copy of the one behind a URI."""
    if not is_uri(model):
        yield Path(model) if is_path(model) else builtin_folder()
        return
    try:
        from headpose.registry.store import download_model
    except ModuleNotFoundError as error:
        raise HeadposeError(f"{model} needs {error.name}. Install mlflow, or give a model folder.") from None
    with download_model(Project(Path.cwd()), str(model)) as folder:
        yield folder


@contextmanager
def kept_model_folder(model: str | Path) -> Iterator[Path]:
    """As `model_folder`, but a registered version is downloaded only once."""
    version = fetched.look_up(Project(Path.cwd()).store, str(model)) if is_uri(model) else None
    if version and fetched.is_kept(version):
        yield version.folder
        return
    with model_folder(version.uri if version else model) as folder:
        if version:
            fetched.keep(version, folder)
        yield folder
