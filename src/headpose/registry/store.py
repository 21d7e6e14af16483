"""The connection to MLflow, and this project's runs in it."""

import sqlite3
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import mlflow
from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.utils.models import get_model_name_and_version
from sqlalchemy.exc import SQLAlchemyError

from headpose.errors import HeadposeError
from headpose.inference.card import CARD, model_hash
from headpose.registry.lock import server_lock
from headpose.registry.sqlite import OWNER, create_if_blank, readable, relocate, sqlite_file
from headpose.study.project import Project

FINGERPRINT, TRAINED = "headpose.fingerprint", "headpose.weights"  # on a run: its key, and their hash
DIVERGED = "diverged"  # on a run
STUDY = "study"  # the parent run's fingerprint

Lock = Callable[[], AbstractContextManager]


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        cause = str(error).partition("\n")[0]
        raise HeadposeError(f"MLflow failed to {doing}: {cause}") from None


@dataclass(frozen=True)
class Store:
    project: Project
    name: str
    client: MlflowClient
    experiment: str
    lock: Lock

    @property
    def is_private(self) -> bool:
        """On a team's server, a pin that someone has lifted must not come back from another's files."""
        return sqlite_file(self.project.store) is not None

    def runs(self, condition: str = "") -> list[Run]:
        """Return this project's runs, oldest first."""
        query = f"tags.`{OWNER}` = '{self.project.identity}'" + (condition and f" and {condition}")
        return self.client.search_runs([self.experiment], query, max_results=10_000, order_by=["start_time"])

    def runs_of(self, key: str) -> list[Run]:
        return self.runs(f"tags.`{FINGERPRINT}` = '{key}'")

    def create_run(self, name: str, key: str, start: int | None = None) -> Run:
        tags = {OWNER: self.project.identity, FINGERPRINT: key}
        if key != STUDY:
            tags["mlflow.parentRunId"] = self.study_run().info.run_id
            tags |= {"dvc.experiment": "true"} if self.project.in_experiment else {}
        return self.client.create_run(self.experiment, start, tags, name)

    def study_run(self) -> Run:
        """Return the parent of the other runs. The caller holds the lock."""
        return next(iter(self.runs_of(STUDY)), None) or self.create_run(f"{self.name} study", STUDY)

    def finished_run(self, name: str, model: Path) -> Run:
        """Return the run of a model that today's grid did not train."""
        key = model_hash(model)
        run = next(iter(self.runs_of(key)), None) or self.create_run(name, key)
        self.client.set_terminated(run.info.run_id, end_time=run.info.start_time)
        return run


@contextmanager
def open_store(project: Project, name: str, alone: bool = True) -> Iterator[Store]:
    """Open the study's experiment, and create it, and the SQLite store, if need be.

    `alone` keeps other writers waiting until the block ends. Otherwise they wait only while a run is created.
    """
    uri = project.store
    file = sqlite_file(uri)
    with (
        explained("record the study. The files are safe, and `dvc repro` will publish them later"),
        ExitStack() as held,
    ):
        if file:
            held.enter_context(FileLock(f"{file}.lock"))
            create_if_blank(file)
            relocate(file, file.parent)
        mlflow.set_tracking_uri(uri)
        client = MlflowClient(uri)
        if alone and not file:
            held.enter_context(server_lock(client, name))
        lock: Lock = nullcontext if alone or file else partial(server_lock, client, name)
        files = (file.parent / "mlruns").as_uri() if file else None
        kind = {"mlflow.experimentKind": "custom_model_development"}  # opens the UI on the runs
        experiment = find_or_create(
            lambda: client.get_experiment_by_name(name),
            lambda: client.get_experiment(client.create_experiment(name, files, kind)),
            lock,
        )
        if experiment.lifecycle_stage == "deleted":
            client.restore_experiment(experiment.experiment_id)
        yield Store(project, name, client, experiment.experiment_id, lock)


def find_or_create[Found](find: Callable[[], Found | None], create: Callable[[], Found], lock: Lock) -> Found:
    if found := find():
        return found
    with lock():
        return find() or create()


@contextmanager
def reading(project: Project, uri: str) -> Iterator[MlflowClient]:
    if project.lacks_store:
        raise HeadposeError(
            f"There is no MLflow store here for {uri}. Go to the project, or set MLFLOW_TRACKING_URI."
        )
    with explained(f"fetch {uri}"), readable(project.store) as store:
        yield MlflowClient(store, store)


def exact_uri(project: Project, uri: str) -> str:
    """Return the URI of the version that an alias stands for now."""
    with reading(project, uri) as client:
        return "models:/{}/{}".format(*get_model_name_and_version(client, uri))


@contextmanager
def download_model(project: Project, uri: str) -> Iterator[Path]:
    """Yield the model folder behind an MLflow URI. None of the model's code is run."""
    with tempfile.TemporaryDirectory() as scratch:
        with reading(project, uri) as client:
            source = locate(client, uri) if uri.startswith("models:/") else uri
            mlflow.artifacts.download_artifacts(source, dst_path=scratch, tracking_uri=client.tracking_uri)
        if (card := next(Path(scratch).rglob(CARD), None)) is None:
            raise HeadposeError(f"{uri} is not a headpose model: it has no {CARD}.")
        yield card.parent


def locate(client: MlflowClient, uri: str) -> str:
    """Return where a model's files are. MLflow would ask the process's store, whichever it is given."""
    match get_model_name_and_version(client, uri):
        case name, version:
            return client.get_model_version_download_uri(name, version)
        case identifier:
            return client.get_logged_model(identifier[0]).artifact_location
