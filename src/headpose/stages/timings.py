"""How this machine's times compare with the usual ones. Each piece of work that runs here adds its own."""

import heapq
import os
import statistics
from collections import defaultdict
from collections.abc import Iterable
from csv import DictReader
from itertools import pairwise
from typing import Literal, NamedTuple

from headpose.stages import costs, shares
from headpose.stages.costs import Faces
from headpose.stages.table import STAGES
from headpose.stages.work import Work
from headpose.storage.files import digest, read_json, write_json
from headpose.study.config import Study
from headpose.study.project import Project

Start = Literal["cold", "warm"]  # whether a stage has its libraries to load
LATEST = 15  # of the timings that are most like a part, this many count
SPEED_SETTINGS = {"image_size", "batch_size", "optimizer", "self_framing"}


class Part(NamedTuple):
    """A job's training, or the rest of a piece of work."""

    traits: tuple[str, ...]  # the more that two parts share from the start, the more they are alike
    usual: float  # seconds

    @property
    def is_training(self) -> bool:
        return self.traits[0] != "stage"


def parts_of(study: Study, work: Work, faces: Faces, start: Start, threads: int) -> list[Part]:
    """Return the stage's own part, and after it any training."""
    usual = costs.working(study, work, faces) + costs.LOADING[work.stage] * (start == "cold")
    if not work.is_job:
        return [Part(("stage", work.stage, start, work.name), usual)]
    settings = study.job(work.name).settings
    network = settings.backbone, digest(settings.model_dump(include=SPEED_SETTINGS))
    parts = [Part(("stage", work.stage, start, *network), usual)]
    if work.stage == "train":
        on_gpu = settings.device != "cpu" and bool(settings.device != "auto" or shares.gpus())
        usual = costs.training(settings, faces) / (costs.GPU if on_gpu else threads**costs.PARALLEL)
        parts.append(Part(("gpu" if on_gpu else "cpu", *network, str(threads)), usual))
    return parts


def record(project: Project, study: Study, work: Work, seconds: float, start: Start | None) -> None:
    """Keep each part's pace: its time over the usual. Without a kind of start, only a training's."""
    faces, paces = Faces(), []
    if work.is_job:
        faces = Faces.in_manifests(project, study.job(work.name))
    elif STAGES[work.stage].over == "dataset":
        faces = Faces(read_json(project.prepared(work.name) / "summary.json")["listed"])
    own, *training = parts_of(study, work, faces, start or "warm", shares.threads())
    for part in training:
        with project.history(work.name).open() as file:
            ends = [float(row["seconds"]) for row in DictReader(file)]
        epochs = [later - earlier for earlier, later in pairwise(ends)] or ends  # the first also warms up
        paces.append((part.traits, (steady := statistics.fmean(epochs) * len(ends)) / part.usual))
        seconds = seconds - steady if seconds > ends[-1] else 0  # a resumed one says nothing of the rest
    if start and seconds > 0:
        paces.append((own.traits, seconds / own.usual))
    write_json(project.cache / "timings" / f"{work}.json", paces)


class Timings:
    def __init__(self, project: Project) -> None:
        self.paces = defaultdict[tuple[str, ...], list[float]](list)  # by first traits; the latest last
        for path in sorted(project.cache.glob("timings/*.json"), key=os.path.getmtime):
            for traits, pace in read_json(path):
                for length in range(len(traits)):
                    self.paces[tuple(traits[: length + 1])].append(pace)

    def likeness(self, part: Part) -> int:
        """Return how many traits it shares with the most similar part that has run here."""
        return sum(part.traits[: length + 1] in self.paces for length in range(len(part.traits)))

    def seconds(self, parts: Iterable[Part]) -> float:
        paces = ((part, self.paces.get(part.traits[: self.likeness(part)], [1.0])) for part in parts)
        return sum(part.usual * statistics.median(own[-LATEST:]) for part, own in paces)


def side_by_side(jobs: Iterable[float], width: int) -> float:
    """Return how long jobs of these lengths take, if each starts as soon as a worker is free."""
    ends = [0.0] * width
    for seconds in jobs:
        heapq.heapreplace(ends, ends[0] + seconds)
    return max(ends)
