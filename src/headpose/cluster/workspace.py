"""A scratch project in a pod: what each stage writes there, and the key under which that is shelved."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path

from headpose import commands
from headpose.buckets import Folder
from headpose.cluster.shelf import Shelf
from headpose.cluster.snapshot import Snapshot
from headpose.config import Study
from headpose.errors import HeadposeError
from headpose.files import digest, read_json, write_text
from headpose.project import Project

PIXELS, WEIGHTS = ["*/shard-*.parquet"], ["*.safetensors", "*.onnx"]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Workspace:
    shelf: Shelf
    project: Project
    snapshot: Snapshot

    @property
    def study(self) -> Study:
        return self.snapshot.study

    def key(self, stage: str, name: str) -> str:
        """Hash the image, and what dvc.yaml says that the stage depends on."""
        project = self.project
        inputs: object
        match stage:
            case "prepare":
                inputs = project.planned("datasets", name)
            case "validate":
                inputs = [project.planned("checks", name), self.key("prepare", name)]
            case "split":  # extra data is checked here, but changes no manifest
                plan = project.planned("protocols", name)
                del plan["extra_data"]
                inputs = [plan, [self.key("prepare", each) for each in plan["train"] + plan["test"]]]
            case "train" | "failure":
                inputs = project.fingerprint(name)
            case "evaluate":
                test = read_json(project.manifest(project.planned("jobs", name)["job"]["protocol"], "test"))
                inputs = [project.planned("stages", "evaluate"), project.fingerprint(name), test]
            case _:
                return report_key(self.snapshot)
        return f"{stage}/{name}/{digest([self.snapshot.image, inputs])}"

    def outputs(self, stage: str, name: str) -> list[Path]:
        project = self.project
        on_s3 = not isinstance(self.shelf.bucket, Folder)
        return {
            "prepare": [project.prepared(name)],
            "validate": [project.validated(name)],
            "split": [project.manifest(name, "train"), project.manifest(name, "test")],
            "train": [project.model(name), project.history(name)],
            "evaluate": [project.evaluation(name)],
            "failure": [project.failure(name)],
            "report": [
                file for file in project.reports.glob("*") if not (on_s3 and file.name == "faces.html")
            ],
        }[stage]

    def put(self, stage: str, name: str = "") -> None:
        self.shelf.put(self.key(stage, name), self.project.root, self.outputs(stage, name))

    def get(self, stage: str, name: str = "", without: Iterable[str] = ()) -> bool:
        return self.shelf.get(self.key(stage, name), self.project.root, without)

    def need(self, stage: str, names: Iterable[str], without: Iterable[str] = ()) -> None:
        for name in names:
            if not self.get(stage, name, without):
                self.shelf.start_generation()
                raise HeadposeError(
                    f"The shelf has lost the output of {stage} {name}. Run the pipeline again."
                )

    def reuse(self, stage: str, name: str, without: Iterable[str] = ()) -> bool:
        if found := self.get(stage, name, without):
            log.info(f"{stage} {name}: already done.")
        return found

    def run(self, stage: str, name: str) -> None:
        """Make the call that dvc.yaml makes, and shelve the outputs."""
        commands.stage(stage, name)
        self.put(stage, name)
        log.info(f"{stage} {name}: done.")


def report_key(snapshot: Snapshot) -> str:
    return f"report/{snapshot.study.name}/{snapshot.study_key}"


@contextmanager
def scratch_workspace(shelf: Shelf, snapshot: Snapshot) -> Iterator[Workspace]:
    os.environ["HEADPOSE_COMMIT"] = snapshot.commit or ""
    os.environ.setdefault("HEADPOSE_CHECKPOINTS", f"{shelf.bucket.location}/checkpoints")
    with tempfile.TemporaryDirectory(prefix="headpose-") as root, chdir(root):
        snapshot.lay_out(project := Project(Path.cwd()))
        yield Workspace(shelf, project, snapshot)


@contextmanager
def planned_workspace(task: str) -> Iterator[Workspace]:
    plan = (shelf := Shelf()).get_plan(task)
    with scratch_workspace(shelf, Snapshot.model_validate(plan["snapshot"])) as workspace:
        for name, text in plan["files"].items():
            write_text(workspace.project.plan(*name.split("/")), text)
        yield workspace
