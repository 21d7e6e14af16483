"""What Kubeflow's UI shows of a task, by the name of its component's output. None holds a face."""

import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from headpose.storage.files import read_json, write_json
from headpose.study.project import Project


def splits(project: Project, name: str) -> dict:
    sides = read_json(project.manifest(name, "train")) | read_json(project.manifest(name, "test"))
    return {f"{side}_{each}": part["faces"] for side in sides for each, part in sides[side].items()}


def metrics(project: Project, name: str) -> dict:
    scores = read_json(project.evaluation(name) / "scores.json")["scores"]
    return {f"{each}_{key}": value for each in scores for key, value in scores[each].items()}


ARTIFACTS: dict[str, Callable[[Project, str], dict | Path]] = {
    "faces": lambda project, name: read_json(project.prepared(name) / "summary.json"),
    "checks": lambda project, name: {"checks_passed": read_json(project.validated(name))["checks_passed"]},
    "splits": splits,
    "training": lambda project, name: read_json(project.weights(name) / "training.json"),
    "model": Project.model,
    "metrics": metrics,
    "page": lambda project, name: project.reports / "index.html",
    "results": lambda project, name: project.reports / "results.csv",
}


def show(project: Project, name: str, artifacts: dict[str, Any]) -> None:
    failure = project.failure(name)
    for key, artifact in artifacts.items():
        content = (
            {"failed": read_json(failure)["cause"]} if failure.exists() else ARTIFACTS[key](project, name)
        )
        (path := Path(artifact.path)).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            artifact.metadata.update({key: value for key, value in content.items() if value is not None})
            write_json(path, content)
        elif content.is_dir():
            shutil.copytree(content, path, dirs_exist_ok=True)
        else:
            content.copy(path)
