"""The results of studies that were never trained: predictions are the labels, turned at random."""

import zlib
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from headpose.datasets.shards import SUMMARY
from headpose.evaluation.report.contents import write_report
from headpose.evaluation.results import Divergence, Result, Results
from headpose.evaluation.scoring import TRUE, summarize
from headpose.geometry import rotations
from headpose.geometry.metrics import errors
from headpose.inference.card import Card
from headpose.stages.evaluate import write_predictions
from headpose.storage.files import write_csv, write_json
from headpose.study.config import Study
from headpose.study.project import Project


class Faces(NamedTuple):
    count: int = 400
    people: int = 100
    reach: tuple = (80, 40, 30)  # of yaw, pitch and roll
    kind: str = "rendered"


FRONT, FULL = Faces(), Faces(reach=(180, 80, 180))


def made_up(root, datasets, protocols, variants, error, seeds=(0,), sweep=None, start=None):
    """`error(job, labels)` gives the typical error of each face in degrees, or None if the job diverges."""
    grid = {"protocols": [*protocols], "variants": [*variants], "seeds": [*seeds], "sweep": sweep or {}}
    study = Study.model_validate(
        {
            "name": "headpose",
            "datasets": {name: {"path": name} for name in datasets},
            "protocols": {name: {"train": each[:1], "test": each[1:]} for name, each in protocols.items()},
            "variants": variants,
            "grid": grid,
        }
    )
    project, labels = Project(root), {name: draw_labels(name, faces) for name, faces in datasets.items()}
    for name, faces in datasets.items():
        summary = {"kind": faces.kind, "listed": faces.count, "dropped": {}, "has_subjects": True}
        write_json(project.prepared(name) / SUMMARY, summary)
    for name in protocols:
        write_json(project.manifest(name, "train"), {"validation": {name: {"subjects": [*range(40)]}}})
    done, diverged = [], []
    for job in study.jobs:
        tested = {name: labels[name] for name in study.protocols[job.protocol].test}
        if error(job, next(iter(tested.values()))) is None:
            diverged.append(Divergence(job, "", "the loss stopped being a number in epoch 2."))
        else:
            done.append(result(project, job, tested, error, start))
    return Results(project, study, done, {}, diverged)


def random_for(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


def draw_labels(name, faces):
    angles = random_for(name).uniform(-1, 1, (faces.count, 3)) * faces.reach
    return pd.DataFrame(angles, columns=TRUE).assign(subject=np.arange(faces.count) % faces.people)


def predict(random, labels, size):
    size = size * random.lognormal(0, 0.3, len(labels))
    turns = Rotation.from_rotvec(random.normal(size=(len(labels), 3)) * np.c_[size] / 1.6, degrees=True)
    true = rotations.from_euler(angles := labels[TRUE].to_numpy())
    return labels.join(errors(true @ turns.as_matrix(), true, angles)).assign(expected_error=size)


def result(project, job, tested, error, start):
    random = random_for(job.name)
    luck = random.normal(1, 0.015)  # of this seed

    def scores_of(faces):
        return summarize(faces, {"faces": len(faces), "missed": 0, "subjects": faces.subject.unique()})

    tables = {name: predict(random, each, luck * error(job, each)) for name, each in tested.items()}
    write_predictions(project.evaluation(job.name) / "predictions.csv", tables)
    validation = luck * float(np.mean(error(job, next(iter(tested.values())))))
    epochs = np.arange(1, 13)
    curve = validation * (1 + 6 * (np.exp(-epochs / 2.5) - np.exp(-12 / 2.5)) * random.uniform(0.8, 1.2, 12))
    write_csv(
        project.history(job.name),
        pd.DataFrame({"epoch": epochs, "seconds": 20 * epochs, "val_geodesic": curve}),
    )
    cost = len(job.settings.backbone) * job.settings.image_size**2
    card = Card(
        job.settings.crop,
        {},
        job.tracked,
        "",
        None,
        {"faces": {"faces": 5000}},
        {},
        2_505_000,
        100 * cost,
        12,
        validation,
    )
    earlier = {name: predict(random_for(name), each, start) for name, each in tested.items() if start}
    if start:
        write_predictions(project.evaluation(job.name) / "starting_predictions.csv", earlier)
    before = {name: scores_of(each) for name, each in earlier.items()}
    scores = {name: scores_of(each) for name, each in tables.items()}
    return Result(project, job, card, cost / 3e5, scores, before, start)


def reported(results):
    write_report(results)
    return results.project.reports


def ablation(root, real=False):
    """Euler angles and quaternions fail behind the head, and the other three do not differ."""

    def error(job, labels):
        behind = (labels.true_yaw.abs() / 180) ** 4
        return 5 + 2 * behind + {"euler": 0.9 + 30 * behind, "quaternion": 8 * behind}.get(job.variant, 0)

    variants = {name: {"representation": name} for name in ("svd9", "sixd", "quaternion", "euler")}
    others = (
        {"aflw2000": Faces(600, 600, kind="aflw2000"), "biwi": Faces(400, 4, kind="biwi")} if real else {}
    )
    protocols = {name: [name, name, *others] for name in ("front", "full")}
    datasets = {"front": FRONT, "full": FULL} | others
    return made_up(root, datasets, protocols, variants | {"svd9_l2": {"loss": "l2"}}, error, seeds=range(3))


RATES = [0.0003, 0.001, 0.003, 0.01, 0.03]


def by_rate(job, labels):
    """The best rate is 0.003, and the highest diverges."""
    rate = job.settings.head_lr
    return None if rate == RATES[-1] else 5 + 2 * np.log10(rate / 0.003) ** 2 + 0.2 * len(job.variant)


def hundred_jobs(root, faces=FULL):
    variants = {"svd9": {}, "sixd": {}, "euler": {}, "quaternion": {}, "a_variant_with_a_long_name_" * 2: {}}
    sweep = {"backbone_lr+head_lr": RATES, "weight_decay": [0.0, 0.05]}
    protocols = {"full": ["heads", "heads"]}
    return made_up(root, {"heads": faces}, protocols, variants, by_rate, seeds=range(2), sweep=sweep)


def paper(root):
    datasets = {name: Faces(200, 20, kind=name) for name in ("300w_lp", "aflw2000", "biwi")}
    protocols = {"p1": ["300w_lp", "aflw2000", "biwi"], "p2": ["biwi", "biwi"]}
    variants = {
        "paper": {},
        "l2": {"loss": "l2"},
        "resnet18": {"backbone": "resnet18.a1_in1k"},
        "lwposr": {"backbone": "lwposr", "image_size": 64},
        "lwposr_ortho": {"backbone": "lwposr", "image_size": 64, "baseline": "lwposr"},
    }
    return made_up(
        root, datasets, protocols, variants, lambda job, _: 6 + len(job.variant) / 4, seeds=range(2)
    )
