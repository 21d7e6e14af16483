"""What `dvc repro` would run, and why. Today's plan is made in a scratch folder, and held against DVC's."""

import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from headpose.datasets import formats
from headpose.datasets.sample import Sample
from headpose.errors import located
from headpose.stages.costs import Faces
from headpose.stages.dvc_records import Entry, Records, hash_at, hashes_of
from headpose.stages.plan import LocalFiles, plugin_hashes, resolve, write_plan
from headpose.stages.run import call
from headpose.stages.table import STAGES
from headpose.stages.work import Graph, Work
from headpose.storage.files import read_json
from headpose.study.config import Study
from headpose.study.project import Project
from headpose.study.sweep import Arm, spell
from headpose.training.schedule import Schedule

CONTENT = {  # the settings that a plan gives as hashes or at length
    "code": "headpose's code has changed",
    "data": "its data has changed",
    "models": "a model of init_from or teacher has changed",
    "extra_data": "the variants or their extra_data have changed",
    "project": "the project's identity has changed",
}
MANIFESTS = {"train.json": "its training faces", "test.json": "its test faces"}


class Pending(NamedTuple):
    work: Work
    why: str
    faces: Faces
    trained: float = 0  # the share of its training that a checkpoint holds


@dataclass(frozen=True)
class Scratch(Project):
    """Reads a project's inputs, and writes elsewhere."""

    home: Project = field(kw_only=True)

    @property
    def store_file(self) -> Path:
        return self.home.store_file

    @property
    def identity_file(self) -> Path:
        return self.home.identity_file

    @property
    def earlier_models(self) -> Path:
        return self.home.earlier_models

    def locate(self, path: str) -> Path:
        return self.home.locate(path)

    def prepared(self, dataset: str) -> Path:
        return self.home.prepared(dataset)


class CountedFiles(LocalFiles):
    """Counts each dataset's images. It hashes none of a dataset that has nothing to be compared with."""

    def __init__(self, scratch: Scratch, records: Records) -> None:
        super().__init__(scratch)
        self.home, self.records, self.counts = scratch.home, records, dict[str, int]()

    def hash(self, name: str, samples: list[Sample]) -> str:
        self.counts[name] = len(samples)
        if (memo := LocalFiles(self.home).memo(name)).exists():
            self.memo(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(memo, self.memo(name))
        return (
            super().hash(name, samples) if memo.exists() or self.records.locked(Work("prepare", name)) else ""
        )


class Forecast:
    def __init__(self, project: Project, study: Study, folder: Path) -> None:
        formats.refuse_missing({name: project.locate(path) for name, path in study.paths.items()})
        self.project, self.study, self.graph = project, study, Graph(study)
        self.scratch, self.records = Scratch(folder, home=project), Records(project)
        self.plan = resolve(
            self.scratch, study, files := CountedFiles(self.scratch, self.records), self.plugins
        )
        write_plan(self.scratch, self.plan)
        self.sizes = {name: each.render.count for name, each in study.datasets.items() if each.render}
        self.sizes |= files.counts
        self.hashes: dict[str, str] = {}  # of the outputs that are known before anything runs
        self.moving: set[Work] = set()  # the work whose outputs are not in place
        self.restored: list[Work] = []  # from DVC's cache
        self.pending: dict[Work, Pending] = {}
        for work in (each for each in self.graph.work if not STAGES[each.stage].always):
            self.judge(work)

    def plugins(self, _: Project, arm: Arm) -> dict[str, str]:
        """Unlike `plan`, it does not load torch to try the arm's choices."""
        with located(f"params.yaml: {arm.place}"):
            return plugin_hashes(self.project, arm.settings)

    def judge(self, work: Work) -> None:
        deps = {path: self.hash_of(path) for path in work.deps}
        known = {path: md5 for path, md5 in deps.items() if md5}
        if work.stage == "report":
            entry = self.locked_report(known)
        else:
            entry = self.records.result(work, known) if known == deps else None
        if entry is None:
            self.moving.add(work)
            faces = self.faces(work)
            self.pending[work] = Pending(work, self.why(work, deps), faces, self.trained(work, known, faces))
        else:
            self.hashes |= hashes_of(entry, "outs")
            if not all(map(self.records.is_in_place, entry["outs"])):
                self.moving.add(work)
            if work in self.moving or entry is not self.records.locked(work):
                self.restored.append(work)
        if work.stage == "split":
            self.foresee_manifests(work)

    def hash_of(self, path: str) -> str | None:
        """Return the hash that a dependency will have, if that is known."""
        if path.startswith(("work/plan/", "work/splits/")):
            return hash_at(self.scratch.root, path)
        if path == "work/validated" and self.moving.isdisjoint(self.graph.writers([path])):
            return hash_at(self.project.root, path)
        return self.hashes.get(path)

    def locked_report(self, known: dict[str, str]) -> Entry | None:
        """It has no run cache, and its `runs` is too large to hash."""
        if not (entry := self.records.locked(Work("report"))) or self.moving:
            return None
        files = [each for each in entry["deps"] + entry["outs"] if each["path"] not in known]
        same = known.items() <= hashes_of(entry, "deps").items()
        return entry if same and all(map(self.records.is_in_place, files)) else None

    def foresee_manifests(self, work: Work) -> None:
        """A split that runs again mostly leaves a job's faces as they were. Find out whose it does."""
        protocol, (folder,) = self.study.protocols[work.name], work.outs
        unready = {name for name in self.study.used_datasets if Work("prepare", name) in self.moving}
        if work not in self.moving:
            shutil.copytree(self.project.root / folder, self.scratch.root / folder)
        elif unready.isdisjoint([*protocol.train, *protocol.test, *self.study.extra_datasets]):
            logging.getLogger("headpose.stages.split").disabled = True
            try:
                call(self.scratch, self.plan, work)
            finally:
                logging.getLogger("headpose.stages.split").disabled = False
        elif unready.isdisjoint(protocol.train):
            sides = {"train": protocol.train, "test": protocol.test}
            sides |= {f"extra/{name}": arm.settings.extra_data for name, arm in self.study.arms.items()}
            for side, datasets in sides.items():
                with suppress(FileNotFoundError):
                    content = read_json(earlier := self.project.manifest(work.name, side))
                    if unready.isdisjoint(datasets) and [*content.get(side, content)] == datasets:
                        (copy := self.scratch.manifest(work.name, side)).parent.mkdir(
                            parents=True, exist_ok=True
                        )
                        shutil.copyfile(earlier, copy)

    def faces(self, work: Work) -> Faces:
        if not work.is_job:
            return Faces(self.sizes[work.name] if STAGES[work.stage].over == "dataset" else 0)
        try:
            return Faces.in_manifests(self.scratch, self.study.job(work.name))
        except FileNotFoundError:
            return Faces.before_splitting(self.study, self.study.job(work.name), self.sizes)

    def trained(self, work: Work, deps: dict[str, str], faces: Faces) -> float:
        if work.stage != "train":
            return 0
        saved = self.project.cache.glob(f"checkpoints/{work.key(deps)}/step-*.pt")
        step = max((int(each.stem.removeprefix("step-")) for each in saved), default=0)
        return step / Schedule(self.study.job(work.name).settings, faces.own, faces.extra).steps

    def why(self, work: Work, deps: dict[str, str | None]) -> str:
        if work.is_job and (failure := self.project.failure(work.name)).exists():
            note = read_json(failure)
            if note["key"] == work.key({path: md5 for path, md5 in deps.items() if md5}):
                return f"it failed: {note['cause']}"
        if not (entry := self.records.locked(work)):
            return "it has no result yet"
        before, (planned, *others) = hashes_of(entry, "deps"), work.deps
        if deps[planned] != before.get(planned):
            if hash_at(self.project.root, planned) != before.get(planned):  # a later plan has replaced it
                return "its settings, data or code have changed"
            old, new = (read_json(each.root / planned) for each in (self.project, self.scratch))
            return "the study has changed" if work.stage == "report" else ", ".join(differences(old, new))
        for path in (each for each in others if deps[each] != before.get(each)):
            subject = MANIFESTS.get(Path(path).name, "its extra faces" if "/extra/" in path else "its inputs")
            return f"{subject} {'have changed' if deps[path] else 'may change'}"
        return "its outputs are gone, also from DVC's cache"


def differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    """Say how two plans of a piece of work differ."""
    for key in (key for key in new if old.get(key) != new[key] and key != "crop"):
        before, after = old.get(key), new[key]
        if isinstance(before, dict) and isinstance(after, dict) and key not in CONTENT:
            yield from differences(before, after)
        elif key in CONTENT and not (key == "extra_data" and isinstance(after, list)):
            yield CONTENT[key]
        elif re.search(r"[0-9a-f]{32}", f"{before}{after}"):
            yield f"{key} has changed"
        else:
            yield f"{key}: {spell(before)} → {spell(after)}"
