"""Run a compiled pipeline on this machine, through kfp.local."""

import os
import sys
import tempfile
import warnings
from contextlib import redirect_stdout
from pathlib import Path

from kfp import components, local

from headpose.errors import HeadposeError
from headpose.kubeflow import pod, run_cache, tasks
from headpose.study.project import Project


def run_locally(project: Project, pipeline: Path, arguments: dict[str, str]) -> str:
    """Fill the project's reports, and return what publish said."""
    folder = project.cache / "kubeflow"
    location = os.environ.get(run_cache.VARIABLE) or str(folder / "cache")
    os.environ |= {  # each task has a working folder of its own
        run_cache.VARIABLE: location if "://" in location else str(Path(location).absolute()),
        "MLFLOW_TRACKING_URI": project.store,
        tasks.REPORTS: str(project.reports),
    }
    with (
        tempfile.NamedTemporaryFile("r", encoding="utf-8") as message,
        warnings.catch_warnings(action="ignore"),  # that a subprocess has no image and no resource limits
        redirect_stdout(sys.stderr),
    ):
        os.environ[pod.MESSAGE] = message.name
        local.init(local.SubprocessRunner(use_venv=False), str(folder / "artifacts"), enable_caching=True)
        try:
            components.load_component_from_file(str(pipeline))(**arguments)
        except RuntimeError:
            raise HeadposeError(
                message.read() or "A task was killed, or crashed. Its log is above."
            ) from None
        return message.read()
