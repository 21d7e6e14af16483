"""Bring the study's run and its jobs' runs in line with the files."""

import json
import time
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from headpose.evaluation.results import Divergence, Result
from headpose.inference.card import CARD, WEIGHTS, model_hash
from headpose.registry.curves import job_run
from headpose.registry.store import DIVERGED, FINGERPRINT, STUDY, TRAINED, Store
from headpose.storage.files import digest, file_digest, read_json
from headpose.study.config import Job, Study

PUBLISHED = "headpose.published"  # the hash of what a run shows; written last
REPORTS = ["index.html", "results.csv", "tables.md", "tables.tex"]  # never faces.html
CONTEXTS = {"train": "training", "validation": "validation", "test": "testing"}


def publish_job(store: Store, study: Study, result: Result) -> str:
    """Return the id of its run."""
    client, job, card, folder = store.client, result.job, result.card, store.project.model(result.job.name)
    state = digest([result.scores, model_hash(folder)])
    if shown := store.runs(f"tags.`{PUBLISHED}` = '{state}'"):
        return shown[0].info.run_id
    history = result.history.to_dict("records")
    run_id = job_run(store, job.name, card.fingerprint, card.files[WEIGHTS], history).info.run_id
    figures = {
        "best_val_geodesic": card.validation_geodesic,
        "parameters": card.parameters,
        "multiply_accumulates": card.multiply_accumulates,
        "latency_ms": result.latency_ms,
    }
    parts = read_json(store.project.manifest(job.protocol, "train"))
    parts |= read_json(store.project.manifest(job.protocol, "test")) | {"train": card.data}
    hashes = {f"data.{name}.{side}": part["hash"] for side in parts for name, part in parts[side].items()}
    tags = hashes | {"mlflow.source.name": "dvc repro", "mlflow.source.type": "JOB"}
    if card.commit:
        tags["mlflow.source.git.commit"] = card.commit
    logged = client.get_run(
        run_id
    ).data.params  # a path may change while the run stays, and MLflow keeps the first
    client.log_batch(
        run_id,
        metrics=as_metrics(result.scores, figures),
        params=[Param(key, value) for key, value in parameters(job).items() if key not in logged],
        tags=[RunTag(key, value) for key, value in tags.items()],
    )
    client.log_inputs(
        run_id, [dataset(study, name, side, part) for side in parts for name, part in parts[side].items()]
    )
    client.log_artifact(run_id, str(folder / CARD))
    client.set_tag(run_id, PUBLISHED, state)
    return run_id


def parameters(job: Job) -> dict[str, str]:
    """Return its place in the grid and its settings, the swept ones among them."""
    values = job.model_dump(include={"protocol", "variant", "arm", "seed"}) | job.tracked["settings"]
    return {key: str(value) for key, value in values.items()}


def publish_divergence(store: Store, diverged: Divergence) -> str:
    """Return the id of its run, which keeps any curves that were logged before it diverged."""
    job, key = diverged.job, diverged.fingerprint
    untrained = (each for each in store.runs_of(key) if TRAINED not in each.data.tags)
    run = next(untrained, None) or store.create_run(job.name, key)
    if DIVERGED not in run.data.tags:
        params = [
            Param(name, value) for name, value in parameters(job).items() if name not in run.data.params
        ]
        store.client.set_terminated(run.info.run_id, "FAILED", run.info.end_time or run.info.start_time)
        tags = [RunTag("mlflow.note.content", f"Diverged: {diverged.cause}"), RunTag(DIVERGED, "true")]
        store.client.log_batch(run.info.run_id, params=params, tags=tags)
    return run.info.run_id


def publish_start(store: Store, name: str, folder: Path, result: Result) -> str:
    """Return the id of a run that holds the metrics of a job's starting model."""
    run_id = store.finished_run(name, folder).info.run_id
    tested = read_json(store.project.manifest(result.job.protocol, "test"))["test"]
    tags = [RunTag(f"data.{each}.test", part["hash"]) for each, part in tested.items()]
    figures = {"best_val_geodesic": float(result.starting_validation or 0)}
    store.client.log_batch(run_id, metrics=as_metrics(result.starting_scores, figures), tags=tags)
    return run_id


def as_metrics(scores: dict[str, dict[str, float]], figures: dict[str, float]) -> list[Metric]:
    tested = {f"{name}_{key}": value for name, own in scores.items() for key, value in own.items()}
    return [Metric(key, value, int(1000 * time.time()), 0) for key, value in (tested | figures).items()]


def dataset(study: Study, name: str, side: str, part: dict[str, Any]) -> DatasetInput:
    source, profile = {"uri": study.datasets[name].path or "rendered heads"}, {"num_rows": part["faces"]}
    described = Dataset(
        f"{name} {side}", part["hash"], "local", json.dumps(source), profile=json.dumps(profile)
    )
    return DatasetInput(described, [InputTag("mlflow.data.context", CONTEXTS[side])])


def publish_study(store: Store, current: set[str], summary: str) -> None:
    """Attach the report to the parent run, and tag which runs are in today's grid."""
    client = store.client
    for run in store.runs(f"tags.`{FINGERPRINT}` != '{STUDY}'"):
        if run.data.tags.get("in_grid") != (in_grid := str(run.info.run_id in current).lower()):
            client.set_tag(run.info.run_id, "in_grid", in_grid)
    run = store.study_run()
    files = [*(store.project.reports / name for name in REPORTS), store.project.params]
    if run.data.tags.get(PUBLISHED) != (state := digest([file_digest(file) for file in files])):
        for file in files:
            client.log_artifact(run.info.run_id, str(file))
        client.log_artifact(run.info.run_id, str(store.project.reports / "latex"))  # it changes with the page
        client.set_tag(run.info.run_id, "mlflow.note.content", summary[:7900])  # a tag's limit is 8,000
        client.set_terminated(run.info.run_id)
        client.set_tag(run.info.run_id, PUBLISHED, state)
