"""Run a compiled pipeline on this machine, through kfp.local."""

import os
import sys
import tempfile
import warnings
from contextlib import redirect_stdout
from pathlib import Path

from kfp import components, local

from headpose.cluster import outcome, shelf
from headpose.cluster.snapshot import Snapshot
from headpose.cluster.workspace import report_key
from headpose.errors import HeadposeError
from headpose.project import Project


def run_locally(project: Project, snapshot: Snapshot, pipeline: Path) -> str:
    """Fill the project's reports, and return what publish said."""
    folder = project.cache / "kubeflow"
    for name, value in {
        shelf.VARIABLE: folder / "shelf",
        "MLFLOW_TRACKING_URI": project.default_store,
    }.items():
        os.environ[name] = os.environ.get(name) or str(value)
    if "://" not in (location := os.environ[shelf.VARIABLE]):  # each task has a folder of its own
        os.environ[shelf.VARIABLE] = str(Path(location).absolute())
    with (
        tempfile.NamedTemporaryFile("r", encoding="utf-8") as message,
        warnings.catch_warnings(action="ignore"),  # that a subprocess has no image and no resource limits
        redirect_stdout(sys.stderr),
    ):
        os.environ[outcome.VARIABLE] = message.name
        local.init(local.SubprocessRunner(use_venv=False), str(folder / "artifacts"), enable_caching=True)
        try:
            components.load_component_from_file(str(pipeline))()
        except RuntimeError:
            raise HeadposeError(
                message.read() or "A task was killed, or crashed. Its log is above."
            ) from None
        finally:
            shelf.Shelf().get(report_key(snapshot), project.root)
        return message.read()
