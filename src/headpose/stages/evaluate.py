"""Score one job's model on each test set of its protocol."""

import pandas as pd

from headpose import lineage
from headpose.config import Settings
from headpose.evaluation.scoring import Scorer, summarize
from headpose.files import digest, read_json, write_csv, write_json
from headpose.model_source import model_folders
from headpose.project import Project


def evaluate(project: Project, name: str) -> None:
    scorer, folder = Scorer(project.model(name)), project.evaluation(name)
    manifest = read_json(project.manifest(scorer.card.job["protocol"], "test"))
    tables, scores = [], {}
    for dataset, part in manifest["test"].items():
        predictions = scorer.predict(project.prepared(dataset), part)
        scores[dataset] = summarize(predictions, part)
        tables.append(predictions.round(4).assign(dataset=dataset))
    write_csv(folder / "predictions.csv", pd.concat(tables))
    before = {}
    with model_folders(Settings(**scorer.card.job["settings"]).models) as models:
        lineage.refuse_known_people(models, manifest["test"])
        starter = Scorer(models["init_from"]) if "init_from" in models else None
    if starter:
        for dataset, part in manifest["test"].items():
            before[dataset] = summarize(starter.predict(project.prepared(dataset), part), part)
    inputs = {"fingerprint": scorer.card.fingerprint, "test": digest(manifest)}
    measured = {"latency_ms": round(scorer.latency(), 3), "scores": scores, "starting_scores": before}
    write_json(folder / "scores.json", inputs | measured)
