"""Differentiable rotations, in the convention of `geometry.rotations`."""

import roma
import torch
import torch.nn.functional as F
from torch import Tensor

TINY = 1e-12  # under a square root, keeps its gradient finite at zero
SQUARINGS = 18  # tell eigenvalues apart down to about 1e-4 of the largest


def project(matrix: Tensor) -> Tensor:
    """Return the nearest rotation by SVD, with a gradient that is stable at equal singular values."""
    return roma.special_procrustes(matrix) if matrix.is_cpu else project_without_waiting(matrix)


def project_without_waiting(matrix: Tensor) -> Tensor:
    """Return the SVD's rotation and gradient from products alone. A GPU's own SVD makes the host wait.

    The quaternion is the top eigenvector of a 4×4 matrix (Horn, 1987), which repeated squaring brings out.
    """
    one = torch.eye(4, device=matrix.device)
    with torch.no_grad():
        unit = F.normalize(matrix, dim=(1, 2))
        trace, twist = trace_of(unit), twist_of(unit)
        upper = torch.cat([unit + unit.mT - trace * one[:3, :3], twist[:, :, None]], dim=2)
        power = torch.cat([upper, torch.cat([twist[:, None], trace], dim=2)], dim=1) + 3**0.5 * one
        for _ in range(SQUARINGS):
            power = F.normalize(power @ power, dim=(1, 2))
        longest = power.diagonal(dim1=1, dim2=2).argmax(dim=1)[:, None, None]
        rotation = from_quaternion(F.normalize(power.take_along_dim(longest, dim=1)[:, 0]))
    # For RᵀM to stay symmetric as M moves, R turns by ω, where (tr(RᵀM) I − RᵀM) ω = twist(RᵀM).
    stretch = rotation.mT @ matrix
    stiffness = ((trace_of(stretch) + 1e-6) * one[:3, :3] - stretch).detach()
    adjugate = torch.linalg.cross(stiffness.roll(-1, 1), stiffness.roll(-2, 1))
    determinant = (adjugate * stiffness)[:, :1].sum(dim=2).clamp(min=TINY)
    omega = (adjugate * twist_of(stretch - stretch.detach())[:, None]).sum(dim=2) / determinant
    return rotation + torch.linalg.cross(rotation, omega[:, None])


def trace_of(matrix: Tensor) -> Tensor:
    """Shape: (n, 3, 3) → (n, 1, 1)."""
    return matrix.diagonal(dim1=1, dim2=2).sum(dim=1)[:, None, None]


def twist_of(matrix: Tensor) -> Tensor:
    """Return the vector whose cross product is M − Mᵀ. Shape: (n, 3, 3) → (n, 3)."""
    skew = matrix - matrix.mT
    return torch.stack([skew[:, 2, 1], skew[:, 0, 2], skew[:, 1, 0]], dim=1)


def from_quaternion(quaternion: Tensor) -> Tensor:
    """Return the rotation of a unit quaternion x, y, z, w. Shape: (n, 4) → (n, 3, 3)."""
    x, y, z, w = quaternion.unbind(-1)
    rows = [
        [0.5 - y * y - z * z, x * y - z * w, x * z + y * w],
        [x * y + z * w, 0.5 - x * x - z * z, y * z - x * w],
        [x * z - y * w, y * z + x * w, 0.5 - x * x - y * y],
    ]
    return 2 * torch.stack([torch.stack(row, dim=-1) for row in rows], dim=-2)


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
