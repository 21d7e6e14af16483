"""Differentiable rotations, in the convention of `geometry.rotations`."""

import roma
import torch
from torch import Tensor

TINY = 1e-12  # under a square root, keeps its gradient finite at zero


def project(matrix: Tensor) -> Tensor:
    """Return the nearest rotation by SVD, with a gradient that is stable at equal singular values."""
    if matrix.device.type == "mps":  # its SVD is unreliable, and the matrices are tiny
        return roma.special_procrustes(matrix.cpu()).to(matrix.device)
    return roma.special_procrustes(matrix)


def from_euler(radians: Tensor) -> Tensor:
    """Return Rx(−pitch) · Ry(yaw) · Rz(roll). Shape: (n, 3) → (n, 3, 3)."""
    yaw, pitch, roll = radians.unbind(-1)
    return about_axis(0, -pitch) @ about_axis(1, yaw) @ about_axis(2, roll)


def about_axis(axis: int, radians: Tensor) -> Tensor:
    """Return right-handed turns about x, y or z. Shape: (n,) → (n, 3, 3)."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    entries = {
        (axis, axis): torch.ones_like(radians),
        (first, first): radians.cos(),
        (second, second): radians.cos(),
        (second, first): radians.sin(),
        (first, second): -radians.sin(),
    }
    zero = torch.zeros_like(radians)
    return torch.stack([entries.get(divmod(i, 3), zero) for i in range(9)], dim=-1).reshape(-1, 3, 3)


def to_euler(rotation: Tensor) -> Tensor:
    """Return yaw, pitch and roll in radians, with yaw within ±90°. Shape: (n, 3, 3) → (n, 3)."""
    (r00, r01, r02), r12, r22 = rotation[:, 0].unbind(-1), rotation[:, 1, 2], rotation[:, 2, 2]
    yaw = torch.atan2(r02, (r00**2 + r01**2 + TINY).sqrt())
    return torch.stack([yaw, torch.atan2(r12, r22 + TINY), torch.atan2(-r01, r00 + TINY)], dim=-1)
