"""Give each job its run in MLflow, and let each protocol's best model challenge its champion."""

import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from headpose.evaluation.results import Result, Results
from headpose.inference.card import Card
from headpose.registry import runs
from headpose.registry.champion import Contender, Contest, Registry
from headpose.registry.curves import mark_killed
from headpose.registry.store import Store, open_store
from headpose.storage.files import digest, read_json
from headpose.study.plan import Plan


def register_results(plan: Plan, results: Results, table: str) -> list[str]:
    """Return what became of each protocol's champion."""
    with open_store(results.project, plan.study.name) as store:
        registries = [Registry(store, protocol) for protocol in plan.study.grid.protocols]
        for registry in registries:
            registry.find()  # refuse another project's name before anything is written
        run_ids = {result.job.name: runs.publish_job(store, plan.study, result) for result in results.done}
        run_ids |= {each.job.name: runs.publish_divergence(store, each) for each in results.diverged}
        mark_killed(store.client, store.runs("attributes.status = 'RUNNING'"))
        if results.project.in_experiment:
            return ["An experiment promotes nothing. To keep it: dvc exp apply NAME && dvc repro"]
        summary = f"Errors in degrees. The report is under Artifacts.\n\n```\n{table}\n```"
        runs.publish_study(store, set(run_ids.values()), summary)
        return [line for registry in registries for line in challenge(registry, plan, results, run_ids)]


def challenge(registry: Registry, plan: Plan, results: Results, run_ids: dict[str, str]) -> list[str]:
    project, protocol = results.project, registry.protocol
    if not results.of(protocol):
        return [f"{registry.name}: every job diverged, so there is no challenger."]
    jobs = {
        (name := result.job.name): Contender(name, project.model(name), partial(run_ids.__getitem__, name))
        for result in results.of(protocol)
    }
    parts = read_json(project.manifest(protocol, "train"))["validation"]

    def errors(*models: Path) -> list[float] | None:
        from headpose.evaluation.contest import errors_on_unseen_faces  # an unchanged rerun does without

        return errors_on_unseen_faces(project, parts, models)

    best, said = results.best(protocol), []
    challenger = jobs[best.job.name]
    with tempfile.TemporaryDirectory() as scratch:
        if start := results.better_start(protocol):
            challenger = starting_model(registry.store, plan, start, Path(scratch))
            tuned, before = best.card.validation_geodesic, start.starting_validation
            said.append(
                f"{registry.name}: fine-tuning does not beat its starting model: {tuned:.3f}° against "
                f"{before:.3f}° on validation. The starting model is the challenger."
            )
        return said + registry.challenge(challenger, list(jobs.values()), Contest(digest(parts), errors))


def starting_model(store: Store, plan: Plan, result: Result, scratch: Path) -> Contender:
    """Export the model that a job started from, with this project's `region` and `angles`."""
    folder = store.project.root / plan.models[str(result.job.settings.init_from)].folder
    card = Card.load(folder)
    trained = [plan.study.datasets[name] for name in plan.study.protocols[result.job.protocol].train]
    real = [each for each in trained if not each.render]
    cameras = [each.camera for each in real or trained]
    if any(camera not in card.cameras for camera in cameras) or len(card.cameras) > len(cameras):
        folder = Path(shutil.copytree(folder, scratch / "model", copy_function=shutil.copyfile))
        replace(card, own_cameras=cameras).save(folder)
    name = f"{result.job.protocol}: starting model"
    return Contender(name, folder, partial(runs.publish_start, store, name, folder, result))
