"""Which optimiser moves which parameter, and at what rate."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from headpose.models.backbones import classifier
from headpose.models.network import PoseNetwork
from headpose.study.settings import Settings

ERROR_HEAD_LR = 2e-3
MOMENTUM = 0.9
MUON_SIDES = range(8, 257)  # of a matrix's shorter side. A wider one costs more to orthogonalise than to use.

Groups = dict[tuple[float, float], list[Tensor]]  # by learning rate and weight decay


def build_optimizers(network: PoseNetwork, settings: Settings) -> list[torch.optim.Optimizer]:
    """Give each head and the backbone their own rates, and spare biases and norms the weight decay."""
    last = classifier(network.backbone)
    head = set((network.backbone if last is None else last).parameters())
    adam: Groups = defaultdict(list)
    muon: Groups = defaultdict(list)
    adam[ERROR_HEAD_LR, 0.0] += network.error_head.parameters()
    framing = list(network.frame_head.parameters()) if network.frame_head else []
    for parameter in *network.backbone.parameters(), *framing:
        rate = settings.head_lr if parameter in head.union(framing) else settings.backbone_lr
        groups = muon if settings.optimizer == "muon" and suits_muon(parameter) else adam
        groups[rate, settings.weight_decay * (parameter.ndim > 1)].append(parameter)
    optimizers: list[torch.optim.Optimizer] = [torch.optim.AdamW(as_groups(adam), fused=True)]
    return [*optimizers, Muon(as_groups(muon), {})] if muon else optimizers


def suits_muon(weight: Tensor) -> bool:
    """Say whether it is a convolution that mixes channels, and not a first or a depthwise one."""
    return weight.ndim == 4 and weight.shape[1] > 3 and min(weight.shape[:2]) in MUON_SIDES


def as_groups(members: Groups) -> list[dict[str, Any]]:
    return [
        {"params": each, "peak_lr": rate, "weight_decay": decay} for (rate, decay), each in members.items()
    ]


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal (Jordan et al., 2024), in steps of AdamW's size (Liu et al., 2025).

    torch's own takes no convolutions, and it and timm's work in bfloat16, which most CPUs only emulate.
    """

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (each for each in group["params"] if each.grad is not None):
                if not (state := self.state[weight]):
                    state["momentum"] = torch.zeros_like(weight)
                ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)
                update = orthogonalize(ahead.flatten(1))
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape) * (group["lr"] * 0.2 * max(update.shape) ** 0.5))


def orthogonalize(matrix: Tensor) -> Tensor:
    """Bring the singular values near 1, by five Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalize(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
