"""Score one job's model on each test set of its protocol."""

import pandas as pd

from headpose import lineage
from headpose.evaluation.scoring import Scorer, summarize
from headpose.files import digest, read_json, write_csv, write_json
from headpose.model_source import model_folder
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
    if init_from := scorer.card.job["settings"]["init_from"]:
        with model_folder(init_from) as start:
            lineage.refuse_known_people(start, manifest["test"])
            starter = Scorer(start)
        for dataset, part in manifest["test"].items():
            before[dataset] = summarize(starter.predict(project.prepared(dataset), part), part)
    inputs = {"fingerprint": scorer.card.fingerprint, "test": digest(manifest)}
    measured = {"latency_ms": round(scorer.latency(), 3), "scores": scores, "starting_scores": before}
    write_json(folder / "scores.json", inputs | measured)
