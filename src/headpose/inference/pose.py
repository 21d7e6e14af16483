"""What the user is told of a face."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from headpose.geometry import rotations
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

    @property
    def quaternion(self) -> np.ndarray:
        """x, y, z, w, with w ≥ 0."""
        return rotations.to_quaternion(self.matrix)


def poses_of(
    faces: Sequence[Face], numbers: Sequence[int], matrices: np.ndarray, centres: Sequence[np.ndarray | None]
) -> list[Pose]:
    poses, angles = [], rotations.to_euler(matrices).tolist()
    for face, number, matrix, (yaw, pitch, roll), centre in zip(
        faces, numbers, matrices, angles, centres, strict=True
    ):
        box, place = tuple(face.box.tolist()), () if centre is None else centre.tolist()
        poses.append(
            Pose(yaw, pitch, roll, matrix, box, face.sighting.expected_error, face.confidence, number, *place)
        )
    return poses


def head_centre(face: Face, fov: float | None, shape: Sequence[int]) -> np.ndarray | None:
    """Without landmarks of the network's own, the mean face is fitted into the box."""
    if fov is None:
        return None
    camera, seen = Camera.of(fov, shape), face.sighting
    if (landmarks := seen.landmarks) is None:
        axes, _ = camera.turned_to(seen.window.x, seen.window.y)
        landmarks = mean_landmarks(axes.T @ seen.rotation, face.box)
    return camera.head_centre(landmarks, seen.rotation)
