"""The angle convention, in NumPy.

Camera axes are x right, y down, z into the scene, and R = Rx(−pitch) · Ry(yaw) · Rz(roll).
Angles are degrees in the order yaw, pitch, roll. Positive yaw points the nose to the image's left,
positive pitch points it up, and positive roll turns the head clockwise in the image.
"""

import numpy as np
from numpy.typing import ArrayLike

AXES = ["yaw", "pitch", "roll"]


def from_euler(angles: ArrayLike) -> np.ndarray:
    """Return the matrices of Euler angles. Shape: (..., 3) → (..., 3, 3)."""
    radians = np.moveaxis(np.radians(np.asarray(angles, dtype=float)), -1, 0)
    (sy, sp, sr), (cy, cp, cr) = np.sin(radians), np.cos(radians)
    rows = [
        [cy * cr, -cy * sr, sy],
        [cp * sr - sp * sy * cr, cp * cr + sp * sy * sr, sp * cy],
        [-sp * sr - cp * sy * cr, -sp * cr + cp * sy * sr, cp * cy],
    ]
    return np.moveaxis(np.array(rows), (0, 1), (-2, -1))


def folded_euler(rotation: np.ndarray) -> np.ndarray:
    """Return the literature's Euler triple, with yaw within ±90°. Shape: (..., 3, 3) → (..., 3)."""
    r = np.moveaxis(rotation, (-2, -1), (0, 1))
    cos_yaw = np.hypot(r[0, 0], r[0, 1])
    locked = cos_yaw < 1e-7  # in exact profile pitch and roll share an axis: pitch takes the whole turn
    pitch = np.where(locked, np.arctan2(-r[2, 1], r[1, 1]), np.arctan2(r[1, 2], r[2, 2]))
    roll = np.where(locked, 0.0, np.arctan2(-r[0, 1], r[0, 0]))
    return np.degrees(np.stack([np.arctan2(r[0, 2], cos_yaw), pitch, roll], axis=-1))


def other_euler(angles: np.ndarray) -> np.ndarray:
    """Return the second Euler triple of the same rotation. Shape: (..., 3)."""
    return wrap(180 + angles * [-1, 1, 1])


def to_euler(rotation: np.ndarray) -> np.ndarray:
    """Return the triple with the smaller |pitch| + |roll|, so that yaw can pass ±90°."""
    folded = folded_euler(rotation)
    upside_down = np.abs(folded[..., 1:]).sum(axis=-1, keepdims=True) > 180
    return np.where(upside_down, other_euler(folded), folded)


def wrap(degrees: np.ndarray) -> np.ndarray:
    """Bring angles into [−180°, 180°)."""
    return (degrees + 180) % 360 - 180


def project(matrix: np.ndarray) -> np.ndarray:
    """Return the nearest rotation, U diag(1, 1, det UVᵀ) Vᵀ. Shape: (..., 3, 3)."""
    u, _, vt = np.linalg.svd(np.asarray(matrix, dtype=float))
    u[..., 2] *= np.linalg.det(u @ vt)[..., None]
    return u @ vt


def geodesic(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the angle in degrees of the turn from `a` to `b`. Shape: (..., 3, 3) → (...)."""
    turn = np.swapaxes(a, -1, -2) @ b
    sine = np.linalg.norm(turn - np.swapaxes(turn, -1, -2), axis=(-2, -1)) / np.sqrt(8)
    cosine = (np.trace(turn, axis1=-2, axis2=-1) - 1) / 2
    return np.degrees(np.arctan2(sine, cosine))


def to_quaternion(rotation: np.ndarray) -> np.ndarray:
    """Return x, y, z, w with w ≥ 0. Shape: (3, 3) → (4,)."""
    twist = (rotation - rotation.T)[[2, 0, 1], [1, 2, 0]]
    outer = np.empty((4, 4))  # 4 q qᵀ, whose largest row is the best conditioned
    outer[:3, :3] = rotation + rotation.T + (1 - np.trace(rotation)) * np.eye(3)
    outer[3] = outer[:, 3] = [*twist, 1 + np.trace(rotation)]
    row = outer[outer.diagonal().argmax()]
    return row / np.copysign(np.linalg.norm(row), row[3])
