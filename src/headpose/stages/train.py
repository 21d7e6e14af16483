"""Train one job, and write its weights and history."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch

from headpose.datasets import shards
from headpose.datasets.decoded import DecodedFaces, decode_once
from headpose.datasets.parts import Part, select
from headpose.geometry.crop import Crop
from headpose.models.weights import Training, save_weights, starting_network
from headpose.registry.curves import live_curves
from headpose.stages.housekeeping import decoded_file, drop_unused_faces
from headpose.stages.work import Work
from headpose.storage.files import read_json, write_csv
from headpose.study.plan import Plan
from headpose.study.project import Project
from headpose.training import hardware
from headpose.training.checkpoints import Checkpoints, checkpoint_location
from headpose.training.learner import Learner
from headpose.training.loader import FaceLoader
from headpose.training.loop import fit
from headpose.training.schedule import Schedule


def train(project: Project, plan: Plan, name: str) -> None:
    job, key = plan.study.job(name), Work("train", name).key_in(project)
    settings, manifest = job.settings, read_json(project.manifest(job.protocol, "train"))
    models = {role: project.root / plan.models[each].folder for role, each in settings.models.items()}
    if settings.weights_file:
        settings = settings.model_copy(update={"weights": str(project.root / plan.weights[settings.weights])})
    drop_unused_faces(project, plan.study)
    with live_curves(project, plan.study.name, name, key) as on_epoch:
        machine, crop = hardware.set_up(settings.device, settings.compile), settings.training_crop
        torch.manual_seed(job.seed)
        network = starting_network(settings, models.get("init_from"))
        own = decode(project, manifest["train"], crop, models.get("teacher"))
        extra = decode(project, read_json(project.manifest(job.protocol, f"extra/{job.variant}")), crop)
        faces = FaceLoader(own + extra, machine.device)
        validation = FaceLoader(decode(project, manifest["validation"], settings.crop), machine.device)
        schedule = Schedule(settings, *(sum(len(each.rotations) for each in side) for side in (own, extra)))
        learner, checkpoints = (
            Learner(network, settings, machine),
            Checkpoints(checkpoint_location(project, key)),
        )
        run = fit(job, schedule, learner, faces, validation, checkpoints, on_epoch)

        network.cpu().load_state_dict(run.best_weights)
        network.error_head.rescale(run.best["val_geodesic"] / run.best["val_uncalibrated_error"])
        facts = Training(key, project.commit(), int(run.best["epoch"]), run.best["val_geodesic"])
        examples = validation.read(torch.arange(min(len(validation), 8))).numpy()
        save_weights(project.weights(name), network, facts, examples)
        on_epoch(run.history)
        write_csv(project.history(name), pd.DataFrame(run.history))
        checkpoints.clear()


def decode(
    project: Project, parts: dict[str, Part], crop: Crop, teacher: Path | None = None
) -> list[DecodedFaces]:
    decoded = []
    for name, part in parts.items():
        prepared = project.prepared(name)
        labels = select(shards.read_labels(prepared), part)
        faces = decode_once(prepared, labels, crop, decoded_file(project, part["hash"], crop))
        if teacher:
            from headpose.evaluation.distillation import distilled_labels

            faces = replace(faces, rotations=distilled_labels(teacher, prepared, labels))
        decoded.append(faces)
    return decoded
