"""Bring MLflow in line with the files, and let each protocol's best model challenge its champion."""

import shutil
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from headpose.evaluation.results import Result, Results
from headpose.inference.card import Card
from headpose.registry import runs
from headpose.registry.champion import CHAMPION, Contender, Contest, Registry
from headpose.registry.curves import mark_killed
from headpose.registry.store import Store, open_store
from headpose.stages.gather import gather
from headpose.stages.housekeeping import drop_unused_faces
from headpose.storage.files import digest, read_json
from headpose.study.plan import Plan
from headpose.study.project import Project


def publish(project: Project, plan: Plan) -> str:
    """Return the results, and what to do next."""
    results = gather(project, study := plan.study)
    results.require_all()
    drop_unused_faces(project, study)
    table = results.table().to_string(index=False, float_format="{:.2f}".format)
    with open_store(project, study.name) as store:
        registries = [Registry(store, protocol) for protocol in study.grid.protocols]
        for registry in registries:
            registry.find()  # refuse another project's name before anything is written
        run_ids = {result.job.name: runs.publish_job(store, study, result) for result in results.done}
        mark_killed(store.client, store.runs("attributes.status = 'RUNNING'"))
        if project.in_experiment:
            verdicts = ["An experiment promotes nothing. To keep it: dvc exp apply NAME && dvc repro"]
        else:
            summary = f"Errors in degrees. The report is under Artifacts.\n\n```\n{table}\n```"
            runs.publish_study(store, set(run_ids.values()), summary)
            verdicts = [line for each in registries for line in challenge(each, plan, results, run_ids)]
    champion = f"models:/{registries[0].name}@{CHAMPION}"
    steps = [
        "Next:",
        "  open reports/index.html for the tables and plots, and reports/faces.html for the faces",
        "  headpose ui",
        f"  headpose predict {champion} PHOTOS_OR_VIDEO --draw drawn",
        f"  headpose score {champion} DATA",
    ]
    return "\n".join(["", "Errors in degrees", table, "", *verdicts, "", *steps])


def challenge(registry: Registry, plan: Plan, results: Results, run_ids: dict[str, str]) -> list[str]:
    project, protocol = results.project, registry.protocol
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
