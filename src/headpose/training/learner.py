"""A network with its loss and optimiser: one step of training, and prediction."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from headpose.geometry import rotations
from headpose.models.error_head import error_loss
from headpose.models.geometry import project
from headpose.models.losses import LOSSES, geodesic
from headpose.models.network import PoseNetwork
from headpose.study.config import Settings
from headpose.study.plugins import choose
from headpose.training.augmentation import as_images
from headpose.training.convolutions import AsMatrixProducts
from headpose.training.hardware import Hardware
from headpose.training.loader import FaceLoader
from headpose.training.optimizers import build_optimizers


class Learner:
    def __init__(self, network: PoseNetwork, settings: Settings, hardware: Hardware) -> None:
        self.settings, self.hardware = settings, hardware
        self.layout = hardware.layout(network)
        self.network = network.to(hardware.device, memory_format=self.layout)  # type: ignore[call-overload]
        self.forward = torch.compile(network, dynamic=False) if hardware.compile else network
        reroute = hardware.device.type == "cpu" and self.layout == torch.channels_last
        self.kernels = AsMatrixProducts if reroute else nullcontext
        self.loss = choose("loss", settings.loss, LOSSES)
        self.optimizers = build_optimizers(network, settings)
        self.scaler = torch.amp.GradScaler(hardware.device.type, enabled=hardware.half == torch.float16)
        self.faces_at_once = max(hardware.pixels // settings.image_size**2, 4)

    def step(self, images: Tensor, targets: Tensor, rate_factor: float) -> Tensor:
        """Learn from one batch. Return its mean loss, still on the device."""
        for group in (group for each in self.optimizers for group in each.param_groups):
            group["lr"] = group["peak_lr"] * rate_factor
        parts = math.ceil(len(images) / self.faces_at_once)
        total = images.new_zeros(())
        for part, true in zip(images.tensor_split(parts), targets.tensor_split(parts), strict=True):
            with self.hardware.autocast(), self.kernels():
                matrices, log_errors = self.forward(part.contiguous(memory_format=self.layout))
            predicted = project(matrices) if self.network.representation.svd else matrices
            loss = self.loss(predicted, true).sum() / len(images)
            error_head_loss = error_loss(log_errors, self.errors(predicted, true)).sum() / len(images)
            self.scaler.scale(loss + error_head_loss).backward()
            total += loss.detach()
        for optimizer in self.optimizers:
            self.scaler.unscale_(optimizer)
        if self.settings.clip:
            torch.nn.utils.clip_grad_norm_(self.network.backbone.parameters(), self.settings.clip)
        for optimizer in self.optimizers:
            self.scaler.step(optimizer)
            optimizer.zero_grad()
        self.scaler.update()
        return total

    @torch.no_grad()
    def errors(self, predicted: Tensor, true: Tensor) -> Tensor:
        rotation = predicted if self.network.representation.is_rotation else project(predicted)
        return geodesic(rotation, true).rad2deg()

    @torch.no_grad()
    def predict(self, faces: FaceLoader) -> tuple[np.ndarray, np.ndarray]:
        """Return the rotations, and their expected errors."""
        self.network.eval()
        with self.hardware.autocast():
            batches = [
                self.network(as_images(pixels).contiguous(memory_format=self.layout))
                for pixels, _ in faces.batches(torch.arange(len(faces)), self.faces_at_once)
            ]
        self.network.train()
        matrices, log_errors = (torch.cat(each).cpu() for each in zip(*batches, strict=True))
        return rotations.project(matrices.numpy()), log_errors.exp().numpy()

    @property
    def stateful(self) -> list[Any]:
        return [self.network, self.scaler, *self.optimizers]

    def state(self) -> list[dict[str, Any]]:
        return [part.state_dict() for part in self.stateful]

    def restore(self, state: list[dict[str, Any]]) -> None:
        for part, saved in zip(self.stateful, state, strict=True):
            part.load_state_dict(saved)
