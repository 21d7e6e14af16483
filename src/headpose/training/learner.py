"""A network with its loss and optimiser: one step of training, and prediction."""

import logging
import math
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from headpose.errors import HeadposeError
from headpose.geometry import rotations
from headpose.models.error_head import error_loss
from headpose.models.frame_head import frame_loss
from headpose.models.geometry import project
from headpose.models.losses import LOSSES, geodesic
from headpose.models.network import PoseNetwork
from headpose.study.plugins import choose
from headpose.study.settings import Settings
from headpose.training.augmentation import as_images
from headpose.training.batch import Batch
from headpose.training.convolutions import Rerouted
from headpose.training.hardware import Hardware
from headpose.training.loader import FaceLoader
from headpose.training.optimizers import build_optimizers

FEWEST_AT_ONCE = 4  # so that no part of a batch is a single face, which batch norm refuses

log = logging.getLogger(__name__)


class Learner:
    def __init__(self, network: PoseNetwork, settings: Settings, hardware: Hardware) -> None:
        self.settings, self.hardware = settings, hardware
        self.layout = hardware.layout(network)
        self.network = network.to(hardware.device, memory_format=self.layout)  # type: ignore[call-overload]
        self.forward = torch.compile(network, dynamic=False) if hardware.compile else network
        reroute = hardware.device.type == "cpu" and self.layout == torch.channels_last
        self.kernels = Rerouted if reroute else nullcontext
        self.loss = choose("loss", settings.loss, LOSSES)
        self.optimizers = build_optimizers(network, settings)
        self.scaler = torch.amp.GradScaler(hardware.device.type, enabled=hardware.half == torch.float16)
        self.faces_at_once = max(hardware.pixels // settings.image_size**2, FEWEST_AT_ONCE)
        self.rate_factor = torch.ones((), device=hardware.device)  # a tensor, so that a replay sees it change
        self.replay = hardware.replayed(self.learn)

    def step(self, batch: Batch, rate_factor: float) -> Tensor:
        """Learn from one batch. Return its mean pose loss, still on the device."""
        self.rate_factor.fill_(rate_factor)
        return self.replay(batch)

    def learn(self, batch: Batch) -> Tensor:
        recording = batch.images.is_cuda and torch.cuda.is_current_stream_capturing()
        for group in (group for each in self.optimizers for group in each.param_groups):
            group.update(lr=group["peak_lr"] * self.rate_factor, capturable=recording)
        total = (
            self.backward(batch)
            if recording
            else self.with_fallbacks(partial(self.backward, batch), len(batch.images))
        )
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        if not self.overflowed():
            if self.settings.clip:
                torch.nn.utils.clip_grad_norm_(self.network.backbone.parameters(), self.settings.clip)
            for optimizer in self.optimizers:
                optimizer.step()
        self.scaler.update()
        return total

    def backward(self, batch: Batch) -> Tensor:
        self.network.zero_grad()
        count, total = len(batch.images), batch.images.new_zeros(())
        for images, true, landmarks, present in batch.split(math.ceil(count / self.faces_at_once)):
            with self.hardware.autocast(), self.kernels():
                matrices, log_errors, *framing = self.forward(images.contiguous(memory_format=self.layout))
            predicted = project(matrices) if self.network.representation.svd else matrices
            loss, beside = self.loss(predicted, true), error_loss(log_errors, self.errors(predicted, true))
            if landmarks is not None and present is not None:
                loss = present * loss
                beside = present * beside + frame_loss(framing[0], framing[1], landmarks, present)
            self.scaler.scale((loss.sum() + beside.sum()) / count).backward()
            total += loss.detach().sum() / count
        return total

    def overflowed(self) -> bool:
        """Say whether any gradient left float16's range. The scaler would ask each optimiser apart."""
        gradients = [each.grad for each in self.network.parameters() if each.grad is not None]
        return self.scaler.is_enabled() and not torch.nn.utils.get_total_norm(gradients, math.inf).isfinite()

    def with_fallbacks[Result](self, work: Callable[[], Result], faces: int) -> Result:
        """Do the work again in smaller parts if memory runs out, and eagerly if compilation fails."""
        while True:
            try:
                return work()
            except torch.OutOfMemoryError:
                if (size := min(self.faces_at_once, faces)) <= FEWEST_AT_ONCE:
                    raise HeadposeError(
                        f"{size} faces do not fit in the GPU's memory. Lower image_size."
                    ) from None
                self.faces_at_once = max(math.ceil(size / 2), FEWEST_AT_ONCE)
                log.warning(f"Out of memory. Going on with {self.faces_at_once} faces at a time.")
            except Exception as error:  # a fault that is not the compiler's comes again
                if self.forward is self.network or isinstance(error, torch.linalg.LinAlgError):
                    raise
                self.forward, cause = self.network, str(error).strip().partition("\n")[0]
                log.warning(f"The network could not be compiled ({cause}). Training goes on eagerly.")
            torch.cuda.empty_cache()

    @torch.no_grad()
    def errors(self, predicted: Tensor, true: Tensor) -> Tensor:
        rotation = predicted if self.network.representation.is_rotation else project(predicted)
        return geodesic(rotation, true).rad2deg()

    @torch.no_grad()
    def predict(self, faces: FaceLoader) -> tuple[np.ndarray, np.ndarray]:
        """Return the rotations and their expected errors, in float32, as the model ships."""

        def outputs() -> list[tuple[Tensor, Tensor]]:
            batches = faces.batches(torch.arange(len(faces)), self.faces_at_once)
            images = (as_images(batch.images).contiguous(memory_format=self.layout) for batch in batches)
            return [self.network(each)[:2] for each in images]

        self.network.eval()
        batches = self.with_fallbacks(outputs, len(faces))
        self.network.train()
        matrices, log_errors = (torch.cat(each).cpu() for each in zip(*batches, strict=True))
        return rotations.project(matrices.numpy()), log_errors.exp().numpy()

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in (self.network, self.scaler, *self.optimizers)]

    def restore(self, state: list[dict[str, Any]]) -> None:
        """Go on from a state, which may be from another device, precision or memory layout."""
        network, scaler, *optimizers = state
        self.network.load_state_dict(network)
        if scaler:  # only float16 has one
            self.scaler.load_state_dict(scaler)
        for optimizer, saved in zip(self.optimizers, optimizers, strict=True):
            optimizer.load_state_dict(saved)
            for weight, moments in optimizer.state.items():  # fused Adam needs the strides of the weights
                for name, value in moments.items():
                    if value.shape == weight.shape and name != "step":
                        moments[name] = torch.empty_like(weight).copy_(value)
