"""The training loop. All randomness comes from the seed and the step, so a resumed run ends the same."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import psutil
import torch
from torch import Tensor

from headpose.datasets.rendered import empty_scenes
from headpose.errors import Diverged
from headpose.geometry.metrics import errors
from headpose.storage.progress import progress
from headpose.study.config import Job
from headpose.study.project import History
from headpose.training.augmentation import EMPTY_EVERY, augment
from headpose.training.checkpoints import Checkpoints
from headpose.training.learner import Learner
from headpose.training.loader import FaceLoader
from headpose.training.preemption import EXIT_STATUS, deferred_sigterm
from headpose.training.schedule import Schedule

MOST_EMPTY_BYTES = 2**29

log = logging.getLogger(__name__)


@dataclass
class Run:
    """What a checkpoint holds, beside the learner."""

    step: int = 0
    seconds: float = 0.0
    loss_sum: Tensor = field(default_factory=lambda: torch.zeros(()))  # over the epoch so far
    history: History = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def best(self) -> dict[str, float]:
        return min(self.history, key=lambda row: row["val_geodesic"])


def fit(
    job: Job,
    schedule: Schedule,
    learner: Learner,
    train: FaceLoader,
    validation: FaceLoader,
    checkpoints: Checkpoints,
    on_epoch: Callable[[History], None],
) -> Run:
    """Train, and keep the weights of the epoch with the least geodesic error on the validation faces."""
    run = Run()
    if saved := checkpoints.load():
        learner.restore(saved.pop("learner"))
        run = Run(**saved)
        log.info(f"{job.name}: resuming at step {run.step:,} of {schedule.steps:,}.")
    run.loss_sum = run.loss_sum.to(learner.hardware.device)
    learner.network.train()
    saved_at = time.monotonic()
    started = saved_at - run.seconds

    size, steps = schedule.batch_size, schedule.steps_per_epoch
    empty = empty_crops(job, schedule).to(learner.hardware.device) if learner.network.frame_head else None
    augmented = learner.hardware.replayed(partial(augment, settings=job.settings, empty=empty))
    with (
        deferred_sigterm() as preempted,
        progress(f"train {job.name}", schedule.steps * size, "faces", done=run.step * size) as bar,
    ):
        for epoch in range(run.step // steps, schedule.epochs):
            order = torch.from_numpy(schedule.order(job.seed, epoch))
            for batch in train.batches(order[run.step % steps * size : steps * size], size):
                torch.manual_seed(int(np.random.SeedSequence([job.seed, run.step]).generate_state(1)[0]))
                try:
                    run.loss_sum += learner.step(augmented(batch), schedule.factor(run.step))
                    run.step, run.seconds = run.step + 1, time.monotonic() - started
                    if run.step % steps == 0:
                        end_epoch(run, learner, validation, schedule)
                        bar.set_postfix_str(f"best validation error {run.best['val_geodesic']:.2f}°", False)
                        on_epoch(run.history)
                except (torch.linalg.LinAlgError, np.linalg.LinAlgError, FloatingPointError):
                    raise Diverged(
                        f"the loss stopped being a number in epoch {epoch + 1}. Lower the learning rates, "
                        "or set `clip`."
                    ) from None
                if preempted.is_set() or time.monotonic() - saved_at >= 60 * job.settings.checkpoint_minutes:
                    checkpoints.save(run.step, vars(run) | {"learner": learner.state()})
                    saved_at = time.monotonic()
                    if preempted.is_set():
                        log.warning(f"{job.name}: stopped at step {run.step:,}. Run it again to resume.")
                        raise SystemExit(EXIT_STATUS)
                bar.update(size)
    return run


def empty_crops(job: Job, schedule: Schedule) -> Tensor:
    """Render the pictures with no head, so that a run shows each a few times."""
    shown = schedule.steps * schedule.batch_size // EMPTY_EVERY
    count = min(shown // 4 + 1, MOST_EMPTY_BYTES // (3 * job.settings.training_crop.size**2))
    return torch.from_numpy(empty_scenes(job.seed, count, job.settings.training_crop.size))


def end_epoch(run: Run, learner: Learner, validation: FaceLoader, schedule: Schedule) -> None:
    if not math.isfinite(loss := run.loss_sum.item() / schedule.steps_per_epoch):
        raise FloatingPointError
    run.loss_sum.zero_()
    predicted, expected = learner.predict(validation)
    error = errors(predicted, validation.rotations).mean()
    row = {
        "epoch": run.step // schedule.steps_per_epoch,
        "seconds": run.seconds,
        "train_loss": loss,
        "val_geodesic": float(error.geodesic),
        "val_mae": float(error.mae),
        "val_uncalibrated_error": float(expected.mean()),
        "backbone_lr": schedule.settings.backbone_lr * schedule.factor(run.step - 1),
    }
    run.history.append(row | system_metrics(learner.hardware.device))
    if run.best is run.history[-1]:
        run.best_weights = {
            name: value.to("cpu", copy=True) for name, value in learner.network.state_dict().items()
        }


def system_metrics(device: torch.device) -> dict[str, float]:
    metrics = {
        "system/cpu_utilization_percentage": psutil.cpu_percent(),  # since the last call
        "system/process_memory_megabytes": psutil.Process().memory_info().rss / 1e6,
    }
    if device.type == "cuda":
        metrics["system/gpu_0_memory_usage_megabytes"] = torch.cuda.max_memory_allocated(device) / 1e6
    return metrics
