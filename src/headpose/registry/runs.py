"""Bring the study's run and its jobs' runs in line with the files."""

import json
import time
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from headpose.evaluation.results import Result
from headpose.inference.card import CARD
from headpose.registry.curves import log_history
from headpose.registry.store import FINGERPRINT, STUDY, Store
from headpose.storage.files import digest, file_digest, read_json
from headpose.study.config import Study

PUBLISHED = "headpose.published"  # the hash of what a run shows; written last
REPORTS = ["index.html", "results.csv", "tables.md", "tables.tex"]  # never faces.html
CONTEXTS = {"train": "training", "validation": "validation", "test": "testing"}


def publish_job(store: Store, study: Study, result: Result) -> None:
    client, job, card = store.client, result.job, result.card
    run = store.job_run(job.name, card.fingerprint)
    run_id, state = run.info.run_id, digest(result.scores)
    if run.data.tags.get(PUBLISHED) == state and run.info.status == "FINISHED":
        return
    log_history(store, run, result.history.to_dict("records"))
    params = {"protocol": job.protocol, "variant": job.variant, "seed": job.seed} | card.job["settings"]
    metrics = {
        f"{dataset}_{name}": value
        for dataset, scores in result.scores.items()
        for name, value in scores.items()
    } | {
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
    now = int(1000 * time.time())
    client.log_batch(
        run_id,
        metrics=[Metric(key, value, now, 0) for key, value in metrics.items()],
        params=[Param(key, str(value)) for key, value in params.items()],
        tags=[RunTag(key, value) for key, value in tags.items()],
    )
    client.log_inputs(
        run_id, [lineage(study, name, side, part) for side in parts for name, part in parts[side].items()]
    )
    client.log_artifact(run_id, str(store.project.model(job.name) / CARD))
    client.set_terminated(run_id, end_time=run.info.end_time)
    client.set_tag(run_id, PUBLISHED, state)


def lineage(study: Study, name: str, side: str, part: dict[str, Any]) -> DatasetInput:
    source = json.dumps({"uri": study.datasets[name].path or "rendered heads"})
    dataset = Dataset(name, part["hash"], "local", source, profile=json.dumps({"num_rows": part["faces"]}))
    return DatasetInput(dataset, [InputTag("mlflow.data.context", CONTEXTS[side])])


def publish_study(store: Store, results: list[Result], summary: str) -> None:
    """Attach the report to the parent run, and tag which runs are in today's grid."""
    client, current = store.client, {result.card.fingerprint for result in results}
    for run in store.runs(f"tags.`{FINGERPRINT}` != '{STUDY}'"):
        if run.data.tags.get("in_grid") != (in_grid := str(run.data.tags[FINGERPRINT] in current).lower()):
            client.set_tag(run.info.run_id, "in_grid", in_grid)
    run = store.study_run()
    files = [*(store.project.reports / name for name in REPORTS), store.project.params]
    if run.data.tags.get(PUBLISHED) != (state := digest([file_digest(file) for file in files])):
        for file in files:
            client.log_artifact(run.info.run_id, str(file))
        client.set_tag(run.info.run_id, "mlflow.note.content", summary[:7900])  # a tag's limit is 8,000
        client.set_terminated(run.info.run_id)
        client.set_tag(run.info.run_id, PUBLISHED, state)
