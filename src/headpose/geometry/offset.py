"""A constant difference between a network's rotations and a dataset's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from headpose.geometry import rotations

DOUBT = 2.0  # an offset is drawn towards zero as if by this many faces
OUTLYING = np.radians(8)  # a face that is further off than this counts less


@dataclass(frozen=True)
class Offset:
    """The label is C R H: C is a camera that leans, H another idea of a level head, both as Euler angles."""

    camera: Sequence[float] = (0.0, 0.0, 0.0)
    head: Sequence[float] = (0.0, 0.0, 0.0)

    @cached_property
    def matrices(self) -> np.ndarray:
        return rotations.from_euler([self.camera, self.head])

    def added(self, rotation: np.ndarray) -> np.ndarray:
        return self.matrices[0] @ rotation @ self.matrices[1]

    def removed(self, rotation: np.ndarray) -> np.ndarray:
        return self.matrices[0].T @ rotation @ self.matrices[1].T

    @classmethod
    def between(cls, predicted: np.ndarray, true: np.ndarray) -> "Offset":
        """Fit it to rotations (n, 3, 3), by reweighted least squares."""
        from scipy.spatial.transform import Rotation  # prediction does without

        turns = np.zeros(6)
        for _ in range(12):
            camera, head = Rotation.from_rotvec(turns.reshape(2, 3)).as_matrix()
            misses = Rotation.from_matrix(true @ (camera @ predicted @ head).mT).as_rotvec()
            effects = np.concatenate([np.broadcast_to(np.eye(3), true.shape), camera @ predicted], axis=2)
            weighted = effects.mT / np.hypot(1, np.linalg.norm(misses, axis=1) / OUTLYING)[:, None, None]
            pull = (weighted @ misses[..., None]).sum(axis=0)[:, 0] - DOUBT * turns
            turns += np.linalg.solve((weighted @ effects).sum(axis=0) + DOUBT * np.eye(6), pull)
        return cls(
            *rotations.to_euler(Rotation.from_rotvec(turns.reshape(2, 3)).as_matrix()).round(3).tolist()
        )
