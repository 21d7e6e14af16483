"""Score one job's model on each test set of its protocol."""

from pathlib import Path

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
    write_predictions(folder / "predictions.csv", tables)
    before, validation = {}, None
    if job.settings.init_from:
        start = Scorer(project.root / plan.models[job.settings.init_from].folder)
        earlier = {each: start.predict(project.prepared(each), part) for each, part in parts.items()}
        write_predictions(folder / "starting_predictions.csv", earlier)
        before = {each: summarize(earlier[each], part) for each, part in parts.items()}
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


def write_predictions(path: Path, tables: dict[str, pd.DataFrame]) -> None:
    write_csv(path, pd.concat(table.round(4).assign(dataset=name) for name, table in tables.items()))
