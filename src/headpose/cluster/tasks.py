"""Each stage as a task: take its inputs from the shelf, run it, and show Kubeflow the result.

No artifact holds a face. The prepared pixels stay on the shelf, which Kubeflow's UI does not serve.
"""

import logging
import shutil
from pathlib import Path
from typing import Any, Protocol

from headpose import commands
from headpose.card import Card
from headpose.cluster.objects import in_parallel
from headpose.cluster.outcome import leave_message
from headpose.cluster.workspace import PIXELS, WEIGHTS, Workspace
from headpose.config import Job
from headpose.errors import HeadposeError
from headpose.files import digest, file_digest, read_json, write_json, write_text
from headpose.model_source import is_uri
from headpose.provenance import PACKAGE

log = logging.getLogger(__name__)


class Artifact(Protocol):
    @property
    def path(self) -> str: ...

    metadata: dict[str, Any]


def show(artifact: Artifact, facts: dict[str, Any]) -> None:
    artifact.metadata.update(facts)
    write_json(Path(artifact.path), facts)


def plan(space: Workspace) -> str:
    """Shelve the plan. Return a hash of all that can outdate Kubeflow's cache while the keys stay."""
    from headpose.stages.plan import plan

    project, snapshot, shelf = space.project, space.snapshot, space.shelf
    for name in space.study.grid.variants:
        snapshot.fetch_weights(project, space.study.variants[name])
    checked = f"plan/checked/{digest(snapshot.image)}"  # spares an unchanged study the import of torch
    shelf.get(checked, project.root)
    plan(
        project,
        snapshot.study_without_devices,
        {name: each.version for name, each in snapshot.datasets.items()},
    )
    shelf.put(checked, project.root, [project.cache / "checked"])

    written = project.plan("stages", "report").parents[1].glob("*/*.json")
    files = {f"{path.parent.name}/{path.stem}": path.read_text() for path in written}
    content = {"snapshot": snapshot.model_dump(), "files": files}
    shelf.put_plan(
        digest(content), content, {key for kind in snapshot.keys.values() for key in kind.values()}
    )
    starts = {
        project.planned("jobs", job.name)["files"][key]
        for job in space.study.jobs
        for key, model in job.settings.models.items()
        if is_uri(model)
    }
    code = [file_digest(path) for path in sorted(PACKAGE.rglob("*.py"))]
    return digest([shelf.generation(), sorted(starts), code])


def prepare(space: Workspace, name: str, faces: Artifact) -> None:
    from headpose.datasets.shards import SUMMARY

    if not space.reuse("prepare", name, PIXELS):
        if name in space.snapshot.datasets:
            fetch_dataset(space, name)
        space.run("prepare", name)
    summary = read_json(space.project.prepared(name) / SUMMARY)
    facts = {key: summary[key] for key in ("kind", "licence", "listed", "dropped")}
    show(faces, facts | {"shelf": f"{space.shelf.bucket.location}/entries/{space.key('prepare', name)}"})


def fetch_dataset(space: Workspace, name: str) -> None:
    """Point the scratch project's params.yaml at the version of the data that was planned."""
    from headpose.stages.plan import content_hash

    source = space.snapshot.datasets[name]
    path = source.fetch(space.project.root, with_images=True)
    if source.remote is None and content_hash(space.project, name, path) != source.version:
        raise HeadposeError(f"{path} has changed since the pipeline was compiled. Compile it again.")
    params = space.study.model_dump()
    params["datasets"][name]["path"] = str(path)
    write_json(space.project.params, params)


def validate(space: Workspace, name: str, checks: Artifact) -> None:
    if not space.reuse("validate", name):
        space.need("prepare", [name])
        space.run("validate", name)
    show(checks, {"checks_passed": read_json(space.project.validated(name))["checks_passed"]})


def split(space: Workspace, name: str, splits: Artifact) -> None:
    protocol = space.study.protocols[name]
    space.need("prepare", {*protocol.train, *protocol.test, *space.study.extra_datasets}, PIXELS)
    space.run("split", name)
    sides = read_json(space.project.manifest(name, "train")) | read_json(space.project.manifest(name, "test"))
    show(splits, {f"{side}_{each}": part["faces"] for side in sides for each, part in sides[side].items()})


def train(space: Workspace, name: str, model: Artifact, metrics: Artifact) -> None:
    job = open_job(space, name)
    data = [*space.study.protocols[job.protocol].train, *job.settings.extra_data]
    if not (space.reuse("train", name) or attempt(space, "train", job, data)):
        Path(model.path).mkdir(parents=True, exist_ok=True)
        show_failure(space, name, metrics)
        return
    card = Card.load(space.project.model(name))
    shutil.copytree(space.project.model(name), model.path, dirs_exist_ok=True)
    model.metadata.update(job=name, fingerprint=card.fingerprint, backbone=job.settings.backbone)
    show(
        metrics,
        {"val_geodesic": card.validation_geodesic, "epoch": card.epoch, "parameters": card.parameters},
    )


def evaluate(space: Workspace, name: str, metrics: Artifact) -> None:
    job = open_job(space, name)
    data = space.study.protocols[job.protocol].test
    if space.reuse("evaluate", name) or (space.get("train", name) and attempt(space, "evaluate", job, data)):
        scores = read_json(space.project.evaluation(name) / "scores.json")["scores"]
        show(metrics, {f"{each}_{key}": value for each in scores for key, value in scores[each].items()})
    else:
        show_failure(space, name, metrics)


def open_job(space: Workspace, name: str) -> Job:
    job = next(job for job in space.study.jobs if job.name == name)
    space.need("split", [job.protocol])
    return job


def attempt(space: Workspace, stage: str, job: Job, datasets: list[str]) -> bool:
    """Run a job's stage, and shelve its failure rather than raise it: Argo starts no task after one fails."""
    space.need("prepare", datasets)
    space.snapshot.fetch_weights(space.project, job.settings)
    try:
        space.run(stage, job.name)
    except HeadposeError as error:
        log.error(f"error: {error}\nThe other jobs go on.")
        space.shelf.start_generation()  # or Kubeflow would serve this failure from its cache
        space.put("failure", job.name)
        return False
    return True


def show_failure(space: Workspace, name: str, metrics: Artifact) -> None:
    space.get("failure", name)
    path = space.project.failure(name)
    show(metrics, {"failed": read_json(path)["cause"] if path.exists() else "it has no model"})


def collect(space: Workspace, pixels_of: set[str]) -> None:
    """Restore what the jobs left, without their weights."""
    study = space.study
    space.need("prepare", pixels_of)
    space.need("prepare", set(study.used_datasets) - pixels_of, PIXELS)
    space.need("validate", study.used_datasets)
    space.need("split", study.grid.protocols)

    def restore(job: Job) -> None:
        if not (space.get("train", job.name, WEIGHTS) and space.get("evaluate", job.name)):
            space.get("failure", job.name)

    in_parallel(restore, study.jobs)


def report(space: Workspace, page: Artifact, results: Artifact) -> None:
    """A failed task shows no artifact, so this one marks failed jobs, and leaves the failing to publish."""
    study, folder = space.study, space.project.reports
    collect(space, {each for name in study.grid.protocols for each in study.protocols[name].test})
    try:
        commands.stage("report")
    except HeadposeError:
        if not (folder / "index.html").exists():
            raise
        space.shelf.start_generation()
    space.put("report")
    write_text(Path(page.path), (folder / "index.html").read_text(encoding="utf-8"))
    write_text(Path(results.path), (folder / "results.csv").read_text(encoding="utf-8"))


def publish(space: Workspace) -> None:
    from headpose.evaluation.results import gather
    from headpose.stages.publish import publish

    study = space.study
    collect(space, {each for name in study.grid.protocols for each in study.protocols[name].train})
    results = gather(space.project, study)
    if failed := [f"Job {job} {why}" for job, why in results.unfinished.items()]:
        raise HeadposeError("\n".join([*failed, "The other jobs are kept. The next run repeats only these."]))
    space.need("report", [""])
    space.need("train", [results.best(name).job.name for name in study.grid.protocols])
    print(summary := publish(space.project, study))
    leave_message(summary)
