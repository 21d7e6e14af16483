"""The connection to MLflow, and this project's runs in it."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import mlflow
from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from headpose.card import CARD
from headpose.errors import HeadposeError
from headpose.project import Project

OWNER, FINGERPRINT = "headpose.project", "headpose.fingerprint"
STUDY = "study"  # the parent run's fingerprint


def tracking_uri(project: Project) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or project.default_store


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError) as error:
        cause = str(error).partition("\n")[0]
        raise HeadposeError(f"MLflow failed to {doing}: {cause}") from None


@dataclass(frozen=True)
class Store:
    project: Project
    name: str
    client: MlflowClient
    experiment: str

    def runs(self, condition: str = "") -> list[Run]:
        """Return this project's runs, oldest first."""
        query = f"tags.`{OWNER}` = '{self.project.identity}'" + (condition and f" and {condition}")
        return self.client.search_runs([self.experiment], query, max_results=10_000, order_by=["start_time"])

    def run(self, fingerprint: str, name: str, tags: dict[str, str] | None = None) -> Run:
        """Return the one run with this fingerprint, and create it if there is none."""
        if found := self.runs(f"tags.`{FINGERPRINT}` = '{fingerprint}'"):
            return found[0]
        own = {OWNER: self.project.identity, FINGERPRINT: fingerprint}
        return self.client.create_run(self.experiment, run_name=name, tags=own | (tags or {}))

    def study_run(self) -> Run:
        return self.run(STUDY, f"{self.name} study")

    def job_run(self, job: str) -> Run:
        parent = {"mlflow.parentRunId": self.study_run().info.run_id}
        return self.run(self.project.fingerprint(job), job, parent)


@contextmanager
def open_store(project: Project, name: str) -> Iterator[Store]:
    """Open the study's experiment, and create it, and the SQLite store, if need be."""
    uri = tracking_uri(project)
    with explained("record the study. The files are safe, and `dvc repro` will publish them later"):
        mlflow.set_tracking_uri(uri)
        client = MlflowClient(uri)
        if (found := client.get_experiment_by_name(name)) is None:
            files = (project.root / "mlruns").as_uri() if uri == project.default_store else None
            kind = {"mlflow.experimentKind": "custom_model_development"}  # opens the UI on the runs
            experiment = client.create_experiment(name, files, kind)
        else:
            experiment = found.experiment_id
            if found.lifecycle_stage == "deleted":
                client.restore_experiment(experiment)
        yield Store(project, name, client, experiment)


@contextmanager
def download_model(project: Project, uri: str) -> Iterator[Path]:
    """Yield the model folder behind an MLflow URI. None of the model's code is run."""
    if (store := tracking_uri(project)) == project.default_store and not project.store_file.exists():
        raise HeadposeError(
            f"There is no MLflow store here for {uri}. Go to the project, or set MLFLOW_TRACKING_URI."
        )
    mlflow.set_tracking_uri(store)
    with tempfile.TemporaryDirectory() as scratch:
        with explained(f"fetch {uri}"):
            mlflow.artifacts.download_artifacts(uri, dst_path=scratch)
        if (card := next(Path(scratch).rglob(CARD), None)) is None:
            raise HeadposeError(f"{uri} is not a headpose model: it has no {CARD}.")
        yield card.parent
