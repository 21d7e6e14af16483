"""Bring MLflow in line with the files, and let each protocol's best model challenge its champion."""

from pathlib import Path

import pandas as pd

from headpose.registry.champion import CHAMPION, Registry, ValidationSet
from headpose.registry.runs import publish_job, publish_study
from headpose.registry.store import open_store
from headpose.stages.gather import gather
from headpose.storage.files import digest, read_json
from headpose.study.plan import Plan
from headpose.study.project import Project


def publish(project: Project, plan: Plan) -> str:
    """Return the results, and what to do next."""
    results = gather(project, study := plan.study)
    results.require_all()
    table = results.table().to_string(index=False, float_format="{:.2f}".format)
    with open_store(project, study.name) as store:
        registries = [Registry(store, protocol) for protocol in study.grid.protocols]
        for registry in registries:
            registry.find()  # refuse another project's name before anything is written
        for result in results.done:
            publish_job(store, study, result)
        publish_study(
            store, results.done, f"Errors in degrees. The report is under Artifacts.\n\n```\n{table}\n```"
        )
        verdicts = [
            registry.challenge(results.best(registry.protocol), validation_set(project, registry.protocol))
            for registry in registries
        ]
    champion = f"models:/{registries[0].name}@{CHAMPION}"
    steps = [
        "Next:",
        "  open reports/index.html for the tables and plots, and reports/faces.html for the faces",
        "  headpose ui",
        f"  headpose predict {champion} PHOTOS_OR_VIDEO --draw drawn",
        f"  headpose score {champion} DATA",
    ]
    return "\n".join(["", "Errors in degrees", table, "", *verdicts, "", *steps])


def validation_set(project: Project, protocol: str) -> ValidationSet:
    parts = read_json(project.manifest(protocol, "train"))["validation"]

    def measure(model: Path) -> float:
        from headpose.evaluation.scoring import Scorer  # an unchanged rerun does without

        scorer = Scorer(model)
        errors = pd.concat(scorer.predict(project.prepared(name), part) for name, part in parts.items())
        return float(errors.geodesic.mean())

    return ValidationSet(digest(parts), measure)
