"""Train one job, and write its weights and history."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict
from importlib.util import find_spec

import pandas as pd
import torch

from headpose.models.weights import Training, save_weights, starting_network
from headpose.stages.housekeeping import drop_unused_faces
from headpose.stages.job_faces import job_faces
from headpose.stages.work import Work
from headpose.storage.files import write_csv
from headpose.study.plan import Plan
from headpose.study.project import History, Project
from headpose.training import hardware
from headpose.training.checkpoints import Checkpoints, checkpoint_location
from headpose.training.learner import Learner
from headpose.training.loader import FaceLoader
from headpose.training.loop import fit
from headpose.training.schedule import Schedule


def train(project: Project, plan: Plan, name: str) -> None:
    job, key = plan.study.job(name), Work("train", name).key_in(project)
    settings = job.settings
    models = {role: project.root / plan.models[each].folder for role, each in settings.models.items()}
    if settings.weights_file:
        settings = settings.model_copy(update={"weights": str(project.root / plan.weights[settings.weights])})
    drop_unused_faces(project, plan.study)
    with curves(project, plan.study.name, name, key) as on_epoch:
        machine = hardware.set_up(settings.device, settings.compile)
        torch.manual_seed(job.seed)
        network = starting_network(settings, models.get("init_from"))
        own, extra, held_out, offset = job_faces(project, job, models, network.frame_head is not None)
        faces, validation = FaceLoader(own + extra, machine.device), FaceLoader(held_out, machine.device)
        schedule = Schedule(settings, *(sum(len(each.rotations) for each in side) for side in (own, extra)))
        learner, checkpoints = (
            Learner(network, settings, machine),
            Checkpoints(checkpoint_location(project, key)),
        )
        run = fit(job, schedule, learner, faces, validation, checkpoints, on_epoch)

        network.cpu().load_state_dict(run.best_weights)
        network.error_head.rescale(run.best["val_geodesic"] / run.best["val_uncalibrated_error"])
        facts = Training(
            key, project.commit(), int(run.best["epoch"]), run.best["val_geodesic"], asdict(offset)
        )
        examples = validation.read(torch.arange(min(len(validation), 8))).numpy()
        save_weights(project.weights(name), network, facts, examples)
        on_epoch(run.history)
        write_csv(project.history(name), pd.DataFrame(run.history))
        checkpoints.clear()


def curves(
    project: Project, study: str, job: str, key: str
) -> AbstractContextManager[Callable[[History], None]]:
    """MLflow is only a view, and a GPU image that lacks it can train. `publish` then logs the curves."""
    if not find_spec("mlflow"):
        return nullcontext(lambda history: None)
    from headpose.registry.curves import live_curves

    return live_curves(project, study, job, key)
