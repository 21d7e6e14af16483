"""Train one job, and write its model folder and history."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
import torch
from safetensors.torch import save_file

from headpose import lineage
from headpose.card import GRAPH, WEIGHTS, Card
from headpose.config import UNTRACKED, Job, Study
from headpose.crop import Crop
from headpose.datasets import shards, splits
from headpose.detection.graphs import write_graphs
from headpose.files import read_json, write_csv
from headpose.model_source import model_folders
from headpose.models.export import export
from headpose.models.network import PoseNetwork
from headpose.project import History, Project
from headpose.training import hardware
from headpose.training.checkpoints import Checkpoints, checkpoint_location
from headpose.training.faces import Decoded, Faces, decode_once
from headpose.training.learner import Learner
from headpose.training.loop import fit
from headpose.training.schedule import Schedule
from headpose.training.sources import describe_origin, starting_network, taught

Parts = dict[str, splits.Part]


def train(project: Project, study: Study, name: str, on_epoch: Callable[[History], None]) -> None:
    job, fingerprint = planned_job(project, study, name), project.fingerprint(name)
    settings = job.settings
    machine = hardware.set_up(settings.device, settings.compile)
    torch.manual_seed(job.seed)
    manifest = read_json(project.manifest(job.protocol, "train"))
    extra = {
        each: splits.extra_part(each, shards.read_labels(project.prepared(each)))
        for each in settings.extra_data
    }
    parts = manifest["train"] | extra

    with model_folders(settings.models) as models:
        if (test := project.manifest(job.protocol, "test")).exists():  # evaluate checks too, but later
            lineage.refuse_known_people(models, read_json(test)["test"])
        known_people = {person for each in models.values() for person in lineage.read_people(each)}
        network = starting_network(settings, models.get("init_from"))
        origin = describe_origin(network, settings, models)
        own = decode(project, manifest["train"], settings.training_crop, models.get("teacher"))
    parameters, multiply_accumulates = network.count()

    faces = Faces(own + decode(project, extra, settings.training_crop), machine.device)
    validation = Faces(decode(project, manifest["validation"], settings.crop), machine.device)
    schedule = Schedule(settings, count(manifest["train"]), count(extra))
    checkpoints = Checkpoints(checkpoint_location(project, fingerprint))
    run = fit(job, schedule, Learner(network, settings, machine), faces, validation, checkpoints, on_epoch)

    network.to("cpu", memory_format=torch.contiguous_format).load_state_dict(run.best_weights)  # type: ignore[call-overload]
    network.error_head.rescale(run.best["val_geodesic"] / run.best["val_uncalibrated_error"])
    folder = project.model(name)
    write_weights(network, validation, folder)
    subjects = (subject for part in parts.values() for subject in part["subjects"])
    lineage.write_people(folder, subjects, known_people)
    Card(
        crop=settings.crop,
        normalization={"mean": network.mean.flatten().tolist(), "std": network.deviation.flatten().tolist()},
        job=job.model_dump(exclude={"settings": UNTRACKED}),
        fingerprint=fingerprint,
        commit=project.commit(),
        data={each: describe_data(project, each, part) for each, part in parts.items()},
        starting_weights=origin,
        parameters=parameters,
        multiply_accumulates=multiply_accumulates,
        epoch=int(run.best["epoch"]),
        validation_geodesic=run.best["val_geodesic"],
    ).save(folder)
    write_csv(project.history(name), pd.DataFrame(run.history))
    checkpoints.clear()


def planned_job(project: Project, study: Study, name: str) -> Job:
    """Take the settings from the plan, which the fingerprint covers: params.yaml may have changed since."""
    planned = project.planned("jobs", name)["job"]
    untracked = study.variants.get(planned["variant"], study.defaults).model_dump(include=UNTRACKED)
    return Job.model_validate(planned | {"settings": planned["settings"] | untracked})


def count(parts: Parts) -> int:
    return sum(part["faces"] for part in parts.values())


def decode(project: Project, parts: Parts, crop: Crop, teacher: Path | None = None) -> list[Decoded]:
    decoded = []
    for name, part in parts.items():
        prepared = project.prepared(name)
        labels = splits.select(shards.read_labels(prepared), part)
        faces = decode_once(prepared, labels, crop, project.cache / "faces")
        decoded.append(taught(faces, teacher, prepared, labels) if teacher else faces)
    return decoded


def write_weights(network: PoseNetwork, validation: Faces, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    save_file(
        {name: value.contiguous() for name, value in network.backbone.state_dict().items()}, folder / WEIGHTS
    )
    export(network, validation.read(torch.arange(min(len(validation), 8))).numpy(), folder / GRAPH)
    write_graphs(folder)


def describe_data(project: Project, name: str, part: splits.Part) -> dict:
    summary = read_json(project.prepared(name) / shards.SUMMARY)
    about = {key: summary[key] for key in ("kind", "licence", "camera")}
    return about | {"faces": part["faces"], "hash": part["hash"]}
