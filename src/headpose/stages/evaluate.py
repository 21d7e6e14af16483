"""Score one job's model on each test set of its protocol."""

import pandas as pd

from headpose.evaluation.scoring import Scorer, summarize
from headpose.files import digest, read_json, write_csv, write_json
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
    inputs = {"fingerprint": scorer.card.fingerprint, "test": digest(manifest)}
    write_json(folder / "scores.json", inputs | {"latency_ms": round(scorer.latency(), 3), "scores": scores})
