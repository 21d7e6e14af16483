"""From images to the pose of each face."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

from headpose.geometry import rotations
from headpose.geometry.boxes import box_fault
from headpose.inference import framing
from headpose.inference.card import GRAPH, Card
from headpose.inference.graph import Estimates, PoseGraph, loading
from headpose.inference.mtcnn import MTCNN, NETWORKS
from headpose.storage import images

Image = np.ndarray | bytes | str | Path
Color = Literal["rgb", "bgr"]


@dataclass(frozen=True, eq=False)
class Pose:
    """One face. Angles are degrees: positive is to the image's left, up, and clockwise."""

    yaw: float
    pitch: float
    roll: float
    matrix: np.ndarray  # (3, 3): from the head's axes to the camera's
    box: tuple[float, ...]  # x, y, width, height
    expected_error: float  # the angle by which the matrix is expected to be off

    @classmethod
    def of(cls, matrix: np.ndarray, expected_error: float, box: np.ndarray) -> "Pose":
        yaw, pitch, roll = rotations.to_euler(matrix).tolist()
        return cls(yaw, pitch, roll, matrix, tuple(box.tolist()), float(expected_error))

    @property
    def quaternion(self) -> np.ndarray:
        """x, y, z, w, with w ≥ 0."""
        return rotations.to_quaternion(self.matrix)


class Estimator:
    def __init__(self, folder: Path, threads: int = 0) -> None:
        """Load a model folder. `threads` bounds the cores that one call uses; 0 is all of them."""
        self.card = Card.load(folder)
        self.graph = PoseGraph(self.card.verified(folder, GRAPH), threads)
        for name in NETWORKS:
            self.card.verified(folder, f"{name}.onnx")
        with loading(folder):
            self.detector = MTCNN(folder, threads)

    def __call__(
        self,
        image: Image,
        *,
        color: Color | None = None,
        boxes: ArrayLike | None = None,
        cropped: bool = False,
    ) -> list[Pose]:
        """Return a pose for each face of an image: a path, encoded bytes, or an array with its `color`.

        `boxes` (x, y, width, height) replace the detector. `cropped` says that the image is one face.
        """
        return self.batch([image], color=color, boxes=[boxes], cropped=cropped)[0]

    def batch(
        self,
        pictures: Sequence[Image],
        *,
        color: Color | None = None,
        boxes: Sequence[ArrayLike | None] | None = None,
        cropped: bool = False,
    ) -> list[list[Pose]]:
        """Return the poses in each of several images, which may differ in size."""
        rgb = [as_rgb(picture, color) for picture in pictures]
        given = [None] * len(rgb) if boxes is None else boxes
        found = [
            self.find(image, cropped) if own is None else as_boxes(own, image.shape)
            for image, own in zip(rgb, given, strict=True)
        ]
        pairs = [(image, box) for image, faces in zip(rgb, found, strict=True) for box in faces]
        estimates = zip(*self.estimate(pairs)[:2], strict=True)
        return [[Pose.of(*next(estimates), box=box) for box in faces] for faces in found]

    def find(
        self,
        image: np.ndarray,
        cropped: bool,
        main_face: bool = False,
        region: framing.Region | None = None,
        min_face: float | None = None,
    ) -> np.ndarray:
        if cropped or main_face:
            box = framing.main_face(self.detector, image, cropped, region)
            return np.empty((0, 4)) if box is None else box[None]
        return framing.all_faces(self.detector, image, region, min_face)

    def estimate(self, faces: Sequence[tuple[np.ndarray, np.ndarray]]) -> Estimates:
        """Return an estimate for each pair of an RGB image and a box."""
        if not faces:
            return Estimates(np.empty((0, 3, 3)), np.empty(0))
        return self.graph(np.array([self.card.crop(*face) for face in faces]))


def as_rgb(image: Image, color: Color | None) -> np.ndarray:
    if not isinstance(image, np.ndarray):
        return images.decode(image if isinstance(image, bytes) else Path(image).read_bytes())
    if image.dtype != np.uint8 or not image.size or image.ndim < 2 or image.shape[2:] not in [(), (3,), (4,)]:
        raise ValueError(
            f"An image is uint8, of shape (height, width, 3). This is {image.dtype} {image.shape}."
        )
    if image.ndim == 2:
        return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)
    if color not in ("rgb", "bgr"):
        raise ValueError(
            'Say the colour order of the array: color="bgr" from OpenCV, color="rgb" from Pillow.'
        )
    return cv2.cvtColor(image, cv2.COLOR_BGR2RGB) if color == "bgr" else np.ascontiguousarray(image[..., :3])


def as_boxes(boxes: ArrayLike, shape: Sequence[int]) -> np.ndarray:
    array = np.asarray(boxes, dtype=float)
    if array.size and array.shape[-1:] != (4,):
        raise ValueError(f"A box is x, y, width and height. These are not: {array.tolist()}.")
    for number, box in enumerate(array := array.reshape(-1, 4)):
        if fault := box_fault(box, shape):
            raise ValueError(f"Box {number}, {box.tolist()}: {fault}.")
    return array
