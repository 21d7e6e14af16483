"""How a network's outputs become a 3×3 matrix."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from headpose.models.geometry import from_euler, from_quaternion


@dataclass(frozen=True)
class Representation:
    to_matrix: Callable[[Tensor], Tensor]  # (n, k) → (n, 3, 3); must export to ONNX
    frontal: Sequence[float]  # the k outputs for a frontal face, where training starts
    svd: bool = False  # project the matrix before the loss, as prediction always does
    is_rotation: bool = True  # whether the loss is given a rotation


def as_matrix(outputs: Tensor) -> Tensor:
    return outputs.reshape(-1, 3, 3)


def unit(vectors: Tensor, fallback: Tensor) -> Tensor:
    """Normalise vectors, and take the fallback for one that is too short to have a direction."""
    vectors = torch.where(vectors.norm(dim=-1, keepdim=True) > 1e-6, vectors, fallback)
    return vectors / vectors.norm(dim=-1, keepdim=True)


def gram_schmidt(outputs: Tensor) -> Tensor:
    """Orthonormalise two vectors into the first two columns (Zhou et al., 2019)."""
    axes = torch.eye(3, device=outputs.device)
    x = unit(outputs[:, :3], axes[0])
    spare = torch.where(x[:, :1].abs() > 0.7, axes[1], axes[0])
    normal = unit(torch.cross(x, unit(outputs[:, 3:], spare), dim=-1), torch.cross(x, spare, dim=-1))
    y = unit(torch.cross(normal, x, dim=-1), spare)
    return torch.stack([x, y, torch.cross(x, y, dim=-1)], dim=-1)


def from_any_quaternion(outputs: Tensor) -> Tensor:
    """Return the rotation of a quaternion x, y, z, w of any length."""
    return from_quaternion(unit(outputs, torch.eye(4, device=outputs.device)[3]))


IDENTITY = (1, 0, 0, 0, 1, 0, 0, 0, 1)

REPRESENTATIONS = {
    "svd9": Representation(as_matrix, IDENTITY, svd=True),
    "sixd": Representation(gram_schmidt, (1, 0, 0, 0, 1, 0)),
    "quaternion": Representation(from_any_quaternion, (0, 0, 0, 1)),
    "euler": Representation(from_euler, (0, 0, 0)),
    "vectors": Representation(as_matrix, IDENTITY, is_rotation=False),
}
