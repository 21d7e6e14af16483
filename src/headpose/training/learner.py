"""A network with its loss and optimiser: one step of training, and prediction."""

import math
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor

from headpose import rotations
from headpose.config import Settings
from headpose.models.backbones import classifier
from headpose.models.geometry import project
from headpose.models.losses import LOSSES
from headpose.models.network import PoseNetwork
from headpose.plugins import choose
from headpose.training.augmentation import as_images
from headpose.training.convolutions import AsMatrixProducts
from headpose.training.faces import Faces
from headpose.training.hardware import Hardware


class Learner:
    def __init__(self, network: PoseNetwork, settings: Settings, hardware: Hardware) -> None:
        self.settings, self.hardware = settings, hardware
        self.layout = hardware.layout(network)
        self.network = network.to(hardware.device, memory_format=self.layout)  # type: ignore[call-overload]
        self.forward = torch.compile(network, dynamic=False) if hardware.compile else network
        reroute = hardware.device.type == "cpu" and self.layout == torch.channels_last
        self.kernels = AsMatrixProducts if reroute else nullcontext
        self.loss = choose("loss", settings.loss, LOSSES)
        self.optimizer = torch.optim.AdamW(parameter_groups(network, settings), fused=True)
        self.scaler = torch.amp.GradScaler(hardware.device.type, enabled=hardware.half == torch.float16)
        self.faces_at_once = max(hardware.pixels // settings.image_size**2, 4)

    def step(self, images: Tensor, targets: Tensor, rate_factor: float) -> Tensor:
        """Learn from one batch. Return its mean loss, still on the device."""
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_lr"] * rate_factor
        parts = math.ceil(len(images) / self.faces_at_once)
        total = images.new_zeros(())
        for part, true in zip(images.tensor_split(parts), targets.tensor_split(parts), strict=True):
            with self.hardware.autocast(), self.kernels():
                matrices = self.forward(part.contiguous(memory_format=self.layout))
            predicted = project(matrices) if self.network.representation.svd else matrices
            loss = self.loss(predicted, true).mean() * (len(part) / len(images))
            self.scaler.scale(loss).backward()
            total += loss.detach()
        if self.settings.clip:
            self.scaler.unscale_(self.optimizer)
            torch.nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        return total

    @torch.no_grad()
    def predict(self, faces: Faces) -> np.ndarray:
        self.network.eval()
        with self.hardware.autocast():
            matrices = [
                self.network(as_images(pixels).contiguous(memory_format=self.layout))
                for pixels, _ in faces.batches(torch.arange(len(faces)), self.faces_at_once)
            ]
        self.network.train()
        return rotations.project(torch.cat(matrices).cpu().numpy())

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name).state_dict() for name in ("network", "optimizer", "scaler")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in state.items():
            getattr(self, name).load_state_dict(part)


def parameter_groups(network: PoseNetwork, settings: Settings) -> list[dict[str, Any]]:
    """Give the head and the backbone their own rates, and spare biases and norms the weight decay."""
    last = classifier(network.backbone)
    head = {id(parameter) for parameter in (network if last is None else last).parameters()}
    groups: dict[tuple[float, float], list[Tensor]] = {}
    for parameter in network.parameters():
        rate = settings.head_lr if id(parameter) in head else settings.backbone_lr
        groups.setdefault((rate, settings.weight_decay * (parameter.ndim > 1)), []).append(parameter)
    return [
        {"params": members, "peak_lr": rate, "weight_decay": decay}
        for (rate, decay), members in groups.items()
    ]
