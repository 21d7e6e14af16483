"""What Kubeflow's UI shows of a task, by the name of its component's output. None holds a face."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from headpose.stages.divergence import note_in
from headpose.stages.work import Work
from headpose.storage.files import read_json, write_json, write_text
from headpose.study.params import load_plan
from headpose.study.project import Project

MLFLOW_URL = "HEADPOSE_MLFLOW_URL"  # where a browser reaches it
LOCAL_UI = "http://127.0.0.1:5000"


def splits(project: Project, name: str) -> dict:
    sides = read_json(project.manifest(name, "train")) | read_json(project.manifest(name, "test"))
    return {f"{side}_{each}": part["faces"] for side in sides for each, part in sides[side].items()}


def metrics(project: Project, name: str) -> dict:
    scores = read_json(project.evaluation(name) / "scores.json")["scores"]
    return {f"{each}_{key}": value for each in scores for key, value in scores[each].items()}


def mlflow_link(project: Project, name: str) -> str:
    from headpose.registry.store import open_store

    with open_store(project, load_plan(project).study.name, alone=False) as store:
        page = f"#/experiments/{store.experiment}/runs/{store.study_run().info.run_id}"
    server = urlsplit(os.environ.get(MLFLOW_URL) or project.store)
    host = server.netloc.rpartition("@")[2]  # without any password
    address = f"{server.scheme}://{host}{server.path}" if server.scheme.startswith("http") else LOCAL_UI
    return f"[This study in MLflow]({address.rstrip('/')}/{page})\n"


ARTIFACTS: dict[str, Callable[[Project, str], dict | Path | str]] = {
    "faces": lambda project, name: read_json(project.prepared(name) / "summary.json"),
    "checks": lambda project, name: {"checks_passed": read_json(project.validated(name))["checks_passed"]},
    "splits": splits,
    "training": lambda project, name: read_json(project.weights(name) / "training.json"),
    "model": Project.model,
    "metrics": metrics,
    "page": lambda project, name: project.reports / "index.html",
    "mlflow": mlflow_link,
    "results": lambda project, name: project.reports / "results.csv",
}


def mishap(project: Project, work: Work) -> dict[str, str] | None:
    """Return why a job has nothing else to show."""
    if (failure := project.failure(work.name)).exists():
        return {"failed": read_json(failure)["cause"]}
    note = next(filter(None, (note_in(project.root / out) for out in work.outs)), None)
    return {"diverged": note["cause"]} if note else None


def show(project: Project, work: Work, artifacts: dict[str, Any]) -> None:
    for key, artifact in artifacts.items():
        content = mishap(project, work) or ARTIFACTS[key](project, work.name)
        (path := Path(artifact.path)).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, dict):
            artifact.metadata.update({key: value for key, value in content.items() if value is not None})
            write_json(path / "failure.json" if key == "model" else path, content)  # a model is a folder
        elif isinstance(content, str):
            write_text(path, content)
        elif content.is_dir():
            shutil.copytree(content, path, dirs_exist_ok=True)
        else:
            content.copy(path)
