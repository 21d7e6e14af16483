"""Train one job, and write its model folder and history."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd
import torch
from safetensors.torch import load_file, save_file

from headpose import lineage
from headpose.card import GRAPH, WEIGHTS, Card
from headpose.config import UNTRACKED, Job, Settings, Study
from headpose.crop import Crop
from headpose.datasets import shards, splits
from headpose.detection.graphs import write_graphs
from headpose.files import read_json, write_csv
from headpose.model_source import model_folder
from headpose.models.export import export
from headpose.models.network import PoseNetwork
from headpose.project import Project
from headpose.training import hardware
from headpose.training.checkpoints import Checkpoints, checkpoint_location
from headpose.training.faces import Faces, decode_once
from headpose.training.learner import Learner
from headpose.training.loop import History, fit


def train(project: Project, study: Study, name: str, on_epoch: Callable[[History], None]) -> None:
    job, fingerprint = planned_job(project, study, name), project.fingerprint(name)
    settings = job.settings
    machine = hardware.set_up(settings.device, settings.compile)
    torch.manual_seed(job.seed)
    network, origin, known_people = starting_point(project, job)
    parameters, multiply_accumulates = network.count()

    manifest = read_json(project.manifest(job.protocol, "train"))
    for extra in settings.extra_data:
        manifest["train"][extra] = splits.extra_part(extra, shards.read_labels(project.prepared(extra)))
    faces = load_faces(project, manifest["train"], settings.training_crop, machine.device)
    validation = load_faces(project, manifest["validation"], settings.crop, machine.device)
    checkpoints = Checkpoints(checkpoint_location(project, fingerprint))
    run = fit(job, Learner(network, settings, machine), faces, validation, checkpoints, on_epoch)

    network.to("cpu", memory_format=torch.contiguous_format).load_state_dict(run.best_weights)  # type: ignore[call-overload]
    folder = project.model(name)
    write_weights(network, validation, folder)
    subjects = (subject for part in manifest["train"].values() for subject in part["subjects"])
    lineage.write_people(folder, subjects, known_people)
    Card(
        crop=settings.crop,
        normalization={"mean": network.mean.flatten().tolist(), "std": network.deviation.flatten().tolist()},
        job=job.model_dump(exclude={"settings": UNTRACKED}),
        fingerprint=fingerprint,
        commit=project.commit(),
        data={each: describe_data(project, each, part) for each, part in manifest["train"].items()},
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


def starting_point(project: Project, job: Job) -> tuple[PoseNetwork, dict[str, str], set[str]]:
    """Return the network, where its weights come from, and the people whom they have seen."""
    if job.settings.init_from is None:
        network = PoseNetwork(job.settings)
        return network, describe_weights(network, job.settings), set()
    with model_folder(job.settings.init_from) as start:
        if (test := project.manifest(job.protocol, "test")).exists():  # evaluate checks too, but later
            lineage.refuse_known_people(start, read_json(test)["test"])
        network, card = PoseNetwork(job.settings.model_copy(update={"weights": "random"})), Card.load(start)
        network.backbone.load_state_dict(load_file(start / WEIGHTS))
        licences = dict.fromkeys(each["licence"] for each in [card.starting_weights, *card.data.values()])
        origin = {"source": f"headpose model {card.fingerprint}", "licence": "; ".join(licences)}
        return network, origin, lineage.read_people(start)


def load_faces(project: Project, parts: dict[str, splits.Part], crop: Crop, device: torch.device) -> Faces:
    decoded = []
    for name, part in parts.items():
        labels = splits.select(shards.read_labels(project.prepared(name)), part)
        decoded.append(decode_once(project.prepared(name), labels, crop, project.cache / "faces"))
    return Faces(decoded, device)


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


def describe_weights(network: PoseNetwork, settings: Settings) -> dict[str, str]:
    if settings.weights_file:
        return {"source": Path(settings.weights_file).name, "licence": "not stated"}
    if settings.weights == "pretrained" and (source := network.source.get("hf_hub_id")):
        return {"source": f"huggingface.co/{source}", "licence": network.source.get("license", "not stated")}
    return {"source": "the network's own initialisation", "licence": "none"}
