"""The MLflow UI on a project's store."""

import logging
import os
import socket
import sys

from mlflow import MlflowClient

from headpose.errors import HeadposeError
from headpose.registry.curves import mark_killed
from headpose.registry.sqlite import OWNER, relocate, sqlite_file
from headpose.registry.store import explained
from headpose.study.project import Project

log = logging.getLogger(__name__)


def serve(project: Project, port: int) -> None:
    """Become the MLflow server, on loopback."""
    store = project.store
    if store.startswith(("http:", "https:")):
        log.info("MLFLOW_TRACKING_URI names a server, which has its own UI. Open that address.")
        return
    if project.lacks_store:
        raise HeadposeError(
            f"There is no {project.store_file.name} in {project.root}. Run `dvc repro` first."
        )
    if file := sqlite_file(store):
        relocate(file, file.parent)
        with explained("open the store"):
            client = MlflowClient(store)
            running = f"attributes.status = 'RUNNING' and tags.`{OWNER}` = '{project.identity}'"
            mark_killed(
                client,
                client.search_runs([each.experiment_id for each in client.search_experiments()], running),
            )
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError, OverflowError:
        raise HeadposeError(f"Port {port} is not free. Choose another with --port.") from None
    log.info(f"MLflow is starting at http://127.0.0.1:{port}. Stop it with Ctrl-C.")
    options = ["--backend-store-uri", store, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    options += ["--uvicorn-opts=--no-access-log"]
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}  # background workers that a viewer does not need
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", "server", *options], quiet | dict(os.environ))
