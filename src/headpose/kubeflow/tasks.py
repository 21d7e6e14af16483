"""A piece of work in a pod: lay its inputs out as a project, make the call of dvc.yaml, store its outputs."""

import json
import logging
import os
import shutil
import sys
import uuid
from collections import defaultdict
from pathlib import Path

from headpose.errors import HeadposeError
from headpose.kubeflow import inputs, objects
from headpose.kubeflow.run_cache import Entry, Outputs, RunCache
from headpose.kubeflow.snapshot import HELPERS, RemoteFiles, Snapshot
from headpose.stages import run as stages
from headpose.stages.plan import check_arm, resolve, write_plan
from headpose.stages.table import PIXELS, STAGES
from headpose.stages.work import Graph, Work
from headpose.storage.files import write_text
from headpose.study.params import load_plan, load_study
from headpose.study.project import Project

SNAPSHOT, CHECKED, FAILURES = "snapshot.json", ".cache/checked", ".cache/failures"
REPORTS = "HEADPOSE_REPORTS"  # a folder in which `pipelines run` wants them
NEEDS_GPU = "HEADPOSE_NEEDS_GPU"

log = logging.getLogger(__name__)


def lay_out(project: Project, snapshot: Snapshot, cache: RunCache) -> None:
    for name, text in snapshot.files.items():
        write_text(objects.inside(project.root, name), text)
    sys.path.insert(0, helpers := str(project.root / HELPERS))
    os.environ |= {"PYTHONPATH": helpers, "HEADPOSE_COMMIT": snapshot.commit or ""}
    os.environ.setdefault("HEADPOSE_CHECKPOINTS", f"{cache.bucket.location}/checkpoints")


def plan(project: Project, packed: str, data_version: str, settings: str) -> str:
    """Return, as JSON, the run that each task is given: the one that did its work, or else this one.

    Kubeflow's cache knows a task by its arguments, so it serves exactly the work that is done.
    """
    cache = RunCache(project.root, uuid.uuid4().hex[:12])
    lay_out(project, snapshot := inputs.apply(Snapshot.unpacked(packed), data_version, settings), cache)
    write_text(project.root / SNAPSHOT, snapshot.model_dump_json())
    cache.restore([cache.get("checked")], [CHECKED])  # spares an unchanged study the import of torch
    study = load_study(project.params)
    write_plan(project, resolve(project, study, RemoteFiles(snapshot, project.root), check_arm))
    cache.put("checked", [CHECKED])
    cache.put(f"plan/{cache.run}", [SNAPSHOT, ".cache/models", *Work("plan").outs])
    done = Outputs(cache, graph := Graph(study), planned(cache)).look_up(graph.work)
    runs = {work: entry["run"] if entry else cache.run for work, entry in done.items()}
    jobs = defaultdict[str, dict](dict)  # each job's DAG is given JSON of its own
    for work in (each for each in runs if each.is_job):
        jobs[work.name][work.stage] = runs[work]
    shared = {str(work): run for work, run in runs.items() if work.name not in jobs}
    return json.dumps(shared | {name: json.dumps(own) for name, own in jobs.items()})


def planned(cache: RunCache) -> Entry:
    if not (entry := cache.get(f"plan/{cache.run}")):
        raise HeadposeError(f"{cache.bucket.location} has lost this run's plan. Run the pipeline again.")
    return entry


class Task:
    def __init__(self, project: Project, work: Work, run: str) -> None:
        self.project, self.work, self.stage = Project(project.root, self.fetch), work, STAGES[work.stage]
        self.cache = RunCache(project.root, run)
        self.cache.restore([entry := planned(self.cache)], [SNAPSHOT, "work/plan/plan.json"])
        self.snapshot = Snapshot.model_validate_json((project.root / SNAPSHOT).read_bytes())
        lay_out(project, self.snapshot, self.cache)
        self.plan = load_plan(project)
        self.outputs = Outputs(self.cache, Graph(self.plan.study), entry)

    def run(self) -> str | None:
        """Only `publish` fails for a failed job, since Argo starts no task after one has failed."""
        if done := self.outputs.of(self.work):
            log.info(f"{self.work}: already done.")
            self.cache.restore([done], self.work.outs, (*PIXELS, "*/weights/*.safetensors"))
            return None
        if self.work.stage == "train":
            self.require_gpu()
        self.repeat_refusal()
        if not self.fetch_inputs():
            return None
        try:
            said = stages.run(self.project, self.work)
        except HeadposeError as error:
            if self.stage.over != "job" and not (
                self.work.stage == "report" and any(self.project.reports.glob("*"))
            ):
                self.record_refusal(error)
                raise
            log.error(f"error: {error}\nThe other jobs go on.")
            self.cache.put(self.failure(self.work), [FAILURES] if self.stage.over == "job" else self.outs)
            return None
        if not self.stage.always:
            self.cache.put(str(self.outputs.name(self.work)), self.outs)
        log.info(f"{self.work}: done.")
        return said

    def require_gpu(self) -> None:
        """A pod that holds a GPU does not train on its CPU."""
        in_pod = not os.environ.get(REPORTS)  # `pipelines run` has no GPU to ask for
        if (
            in_pod
            and os.environ.get(NEEDS_GPU)
            and self.plan.study.job(self.work.name).settings.device != "cpu"
        ):
            from headpose.training.devices import cuda_fault

            if fault := cuda_fault():
                raise HeadposeError(f"This pod asked for a GPU, and cannot use one: {fault}")

    def record_refusal(self, error: HeadposeError) -> None:
        if not self.stage.always:  # MLflow may be back for the next try
            self.cache.bucket.write(f"refused/{self.cache.run}/{self.work}", str(error).encode())

    def repeat_refusal(self) -> None:
        """Argo retries a task that refused its input as it does an evicted one. Answer at once."""
        if self.cache.bucket.has(key := f"refused/{self.cache.run}/{self.work}"):
            raise HeadposeError(self.cache.bucket.read(key).decode())

    @property
    def outs(self) -> list[str]:
        """The page of faces never leaves the machine."""
        local_report = self.work.stage == "report" and self.cache.bucket.local
        return [*self.work.outs, "reports/faces.html"] if local_report else self.work.outs

    def failure(self, work: Work) -> str:
        return f"failed/{self.cache.run}/{work.name or work.stage}"

    def fetch_inputs(self) -> bool:
        """Restore what the table says that the stage reads. Return whether it can run."""
        paths = [*self.work.deps, *self.stage.reads(self.plan, self.work.name)]
        found = self.outputs.look_up([Work("plan"), *self.outputs.graph.writers(paths)])
        missing = [work for work, entry in found.items() if not entry]
        failures = objects.in_parallel(self.cache.get, map(self.failure, missing))
        if not all(failures):
            raise HeadposeError(
                f"{self.cache.bucket.location} has lost an input of {self.work}. Run the pipeline again."
            )
        if missing and self.stage.over == "job":
            paths = []
        self.cache.restore([*found.values(), *failures], [*paths, FAILURES], self.stage.skips)
        if self.work.stage == "prepare":
            RemoteFiles(self.snapshot, self.project.root).fetch_dataset(
                self.plan.study.datasets[self.work.name]
            )
        if self.work.stage == "publish":
            self.deliver_reports()
        return bool(paths)

    def fetch(self, path: Path) -> None:
        if path.is_relative_to(self.project.root):
            self.cache.restore(
                list(self.outputs.known.values()), [path.relative_to(self.project.root).as_posix()]
            )

    def deliver_reports(self) -> None:
        from headpose.stages.gather import gather

        if folder := os.environ.get(REPORTS):
            shutil.copytree(self.project.reports, Path(folder), dirs_exist_ok=True)
        if failed := [
            f"Job {job} {why}" for job, why in gather(self.project, self.plan.study).unfinished.items()
        ]:
            raise HeadposeError(
                "\n".join([*failed, "The other jobs are kept. The next run repeats only these."])
            )
