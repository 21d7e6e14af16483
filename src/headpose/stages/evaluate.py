"""Score one job's model on each test set of its protocol."""

import pandas as pd

from headpose.evaluation.scoring import Scorer, summarize
from headpose.inference.card import scored_inputs
from headpose.storage.files import read_json, write_csv, write_json
from headpose.study.plan import Plan
from headpose.study.project import Project


def evaluate(project: Project, plan: Plan, name: str) -> None:
    job, scorer, folder = plan.study.job(name), Scorer(project.model(name)), project.evaluation(name)
    parts = read_json(manifest := project.manifest(job.protocol, "test"))["test"]
    tables = {each: scorer.predict(project.prepared(each), part) for each, part in parts.items()}
    write_csv(
        folder / "predictions.csv", pd.concat(tables[each].round(4).assign(dataset=each) for each in parts)
    )
    before, validation = {}, None
    if job.settings.init_from:
        start = Scorer(project.root / plan.models[job.settings.init_from].folder)
        before = {
            each: summarize(start.predict(project.prepared(each), part), part) for each, part in parts.items()
        }
        chosen_on = read_json(project.manifest(job.protocol, "train"))["validation"]
        validation = float(
            pd.concat(
                start.predict(project.prepared(each), part) for each, part in chosen_on.items()
            ).geodesic.mean()
        )
    scores = {
        "inputs": scored_inputs(project.model(name), manifest),
        "latency_ms": round(scorer.latency(), 3),
        "scores": {each: summarize(tables[each], part) for each, part in parts.items()},
        "starting_scores": before,
        "starting_validation": validation,
    }
    write_json(folder / "scores.json", scores)
