"""What the user is told of a face."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from headpose.geometry import rotations, single
from headpose.geometry.camera import Camera
from headpose.geometry.face import mean_landmarks
from headpose.inference.finder import Face


@dataclass(frozen=True, eq=False)
class Pose:
    """One face. Angles are degrees: positive is to the image's left, up, and clockwise."""

    yaw: float
    pitch: float
    roll: float
    matrix: np.ndarray  # (3, 3): from the head's axes to the camera's
    box: tuple[float, ...]  # x, y, width, height
    expected_error: float  # the angle by which the matrix is expected to be off
    confidence: float  # from 0 to 1, that a head is there
    track: int  # its number in the video, or in the image
    # With a field of view: the head's centre, in millimetres to the right, down and away from the camera
    head_x: float | None = None
    head_y: float | None = None
    head_z: float | None = None

    @classmethod
    def of(cls, face: Face, track: int, matrix: np.ndarray, centre: np.ndarray | None) -> "Pose":
        (yaw, pitch, roll), place = single.to_euler(matrix), () if centre is None else centre.tolist()
        error = face.sighting.expected_error
        return cls(yaw, pitch, roll, matrix, tuple(face.box), error, face.confidence, track, *place)

    @property
    def quaternion(self) -> np.ndarray:
        """x, y, z, w, with w ≥ 0."""
        return rotations.to_quaternion(self.matrix)


def head_centre(face: Face, fov: float | None, shape: Sequence[int]) -> np.ndarray | None:
    """Without landmarks of the network's own, the mean face is fitted into the box."""
    if fov is None:
        return None
    seen = face.sighting
    landmarks = mean_landmarks(seen.aspect, face.box) if seen.landmarks is None else seen.landmarks
    return Camera.of(fov, shape).head_centre(landmarks, seen.rotation)
