"""Losses, from predicted and true matrices (n, 3, 3) to a value for each face (n,)."""

from collections.abc import Callable

import torch
from torch import Tensor

from headpose.models.geometry import TINY, project, to_euler

Loss = Callable[[Tensor, Tensor], Tensor]

ALPHA = 0.5  # the weight of the orthogonality loss in LwPosr's ablation


def geodesic(predicted: Tensor, true: Tensor) -> Tensor:
    """Return acos((tr(RᵀR̂) − 1) / 2) in radians, through atan2, whose gradient is finite at 0° and 180°."""
    turn = true.mT @ predicted
    sine = ((turn - turn.mT).square().sum(dim=(1, 2)) / 8 + TINY).sqrt()
    cosine = (turn.diagonal(dim1=1, dim2=2).sum(dim=1) - 1) / 2
    return torch.atan2(sine, cosine)


def squared_error(predicted: Tensor, true: Tensor) -> Tensor:
    return (predicted - true).square().mean(dim=(1, 2))


def euler_error(predicted: Tensor, true: Tensor) -> Tensor:
    """Return the mean absolute error of the Euler angles in degrees, by the label's nearer triple."""
    angles, label = to_euler(predicted), to_euler(true)
    other = torch.cat([-label[:, :1], label[:, 1:]], dim=1) + torch.pi
    difference = (angles - torch.stack([label, other]) + torch.pi) % (2 * torch.pi) - torch.pi
    return difference.abs().mean(dim=-1).amin(dim=0).rad2deg()


def orthogonality(vectors: Tensor) -> Tensor:
    """Return the sum over i ≠ j of (vᵢ · vⱼ)², for the columns v."""
    return 2 * (vectors.mT @ vectors).triu(diagonal=1).square().sum(dim=(1, 2))


def euler_error_with_orthogonality(vectors: Tensor, true: Tensor) -> Tensor:
    return euler_error(project(vectors), true) + ALPHA * orthogonality(vectors)


LOSSES: dict[str, Loss] = {
    "geodesic": geodesic,
    "l2": squared_error,
    "mae": euler_error,
    "mae_ortho": euler_error_with_orthogonality,
}
NEEDS_ROTATION = {"geodesic", "mae"}
NEEDS_FREE_VECTORS = {"mae_ortho"}
