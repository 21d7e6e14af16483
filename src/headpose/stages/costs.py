"""How long work usually takes, on the machine on which `benchmarks/costs.py` made these tables."""

from collections.abc import Mapping
from typing import NamedTuple

from headpose.stages.work import Work
from headpose.storage.files import read_json
from headpose.study.config import Job, Study
from headpose.study.project import Project
from headpose.study.settings import Settings
from headpose.training.schedule import Schedule


class Network(NamedTuple):
    """Seconds on one core."""

    adam: float  # for a step, whatever its batch
    muon: float
    face: float  # for each face in it, at 224 px


NETWORKS = {
    "tf_efficientnetv2_s": Network(0.46, 1.7, 0.09),
    "resnet18": Network(0.15, 0.55, 0.053),
    "mobilenetv4_conv_small": Network(0.051, 0.11, 0.015),
    "repvgg_b1g2": Network(0.23, 2.6, 0.32),
    "efficientnet_b0": Network(0.097, 0.24, 0.061),
    "mobilenetv3_small_100": Network(0.042, 0.065, 0.019),
    "vit_small_patch14_dinov2": Network(0.22, 0.11, 0.18),
    "lwposr": Network(0, 0, 0.84),
}
UNKNOWN = NETWORKS["resnet18"]
PARALLEL = 0.8  # n threads are n ** 0.8 times as quick as one
GPU = 150  # times as quick as one core; a guess, until a job has run on it

# Seconds to load a stage's libraries, then to do its work; for `train`, all but the training.
LOADING = {"plan": 0.5, "prepare": 1.5, "validate": 3, "split": 1, "train": 7, "export": 5, "evaluate": 1}
LOADING |= {"report": 2.5, "publish": 4}
WORKING = {"plan": 0.5, "prepare": 0.5, "validate": 1.5, "split": 0.2, "train": 0.7, "export": 1}
WORKING |= {"evaluate": 0.3, "report": 2, "publish": 3}
PER_FACE = {"prepare": 0.015, "evaluate": 0.001}
PER_JOB = {"report": 0.1, "publish": 0.2}
DVC_STAGE, DVC_LOCK = 0.7, 0.03  # to start a stage; and for each job, to write dvc.lock after it
TRAINED, TESTED = 0.92, 0.2  # the shares of a dataset that are left to train on, and that are held out


class Faces(NamedTuple):
    """How many a piece of work handles."""

    own: int = 0
    extra: int = 0
    test: int = 0

    @classmethod
    def in_manifests(cls, project: Project, job: Job) -> "Faces":
        sides = (
            read_json(project.manifest(job.protocol, "train"))["train"],
            read_json(project.manifest(job.protocol, f"extra/{job.arm}")),
            read_json(project.manifest(job.protocol, "test"))["test"],
        )
        return cls(*(sum(part["faces"] for part in parts.values()) for parts in sides))

    @classmethod
    def before_splitting(cls, study: Study, job: Job, sizes: Mapping[str, int]) -> "Faces":
        protocol = study.protocols[job.protocol]
        divided = sum(sizes[name] for name in {*protocol.train} & {*protocol.test})
        own, extra, test = (
            sum(sizes[name] for name in names)
            for names in (protocol.train, job.settings.extra_data, protocol.test)
        )
        return cls(
            max(round(TRAINED * (own - TESTED * divided)), 1), extra, round(test - (1 - TESTED) * divided)
        )


def network_of(settings: Settings) -> Network:
    return NETWORKS.get(settings.backbone.partition(".")[0], UNKNOWN)


def per_face(settings: Settings) -> float:
    return network_of(settings).face * (settings.image_size / 224) ** 2


def training(settings: Settings, faces: Faces) -> float:
    """Return the seconds of a job's training on one core."""
    schedule = Schedule(settings, faces.own, faces.extra)
    step = getattr(network_of(settings), settings.optimizer) + schedule.batch_size * per_face(settings)
    return schedule.steps * step


def working(study: Study, work: Work, faces: Faces) -> float:
    """Return the seconds of a piece of work whose libraries are loaded, apart from any training."""
    jobs = len(study.grid.protocols) * len(study.arms) * len(study.grid.seeds)
    seconds = WORKING[work.stage] + PER_JOB.get(work.stage, 0) * jobs
    if work.stage == "evaluate":
        return seconds + faces.test * (PER_FACE[work.stage] + per_face(study.job(work.name).settings) / 8)
    return seconds + faces.own * PER_FACE.get(work.stage, 0)
