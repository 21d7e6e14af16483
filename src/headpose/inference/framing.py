"""Which detected face is meant, and its box as the labels would have drawn it."""

from collections.abc import Sequence

import numpy as np

from headpose.inference.mtcnn import MTCNN, Detections

Region = Sequence[float]  # x, y, width and height, as shares of the image

# MTCNN's box takes in the forehead. Against 300W-LP's landmark boxes, it is this much too large,
# and this many of its sizes too high.
SHRINK, DROP = 0.92, 0.125
SMALLEST_FACE, SMALLEST_SHARE = 20, 1 / 100  # pixels, and share of the image's shorter side
BIWI_CONFIDENCE, BIWI_SMALLEST_FACE = 0.9, 48


def face_boxes(faces: Detections) -> np.ndarray:
    """Return the detections as square face boxes, in the sense of `geometry.crop`. Shape: (n, 4)."""
    boxes, landmarks = faces.boxes.astype(float), faces.landmarks
    size = np.sqrt(boxes[:, 2:].prod(axis=1, keepdims=True))
    down = landmarks[:, 3:].mean(axis=1) - landmarks[:, :2].mean(axis=1)  # from the eyes to the mouth
    down /= np.linalg.norm(down, axis=1, keepdims=True).clip(min=1e-6)
    center = centers(boxes) + DROP * size * down
    return np.hstack([center - SHRINK * size / 2, SHRINK * size, SHRINK * size]).round(2)  # as CSV holds it


def centers(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, :2] + boxes[:, 2:] / 2


def smallest_face(image: np.ndarray) -> float:
    return max(SMALLEST_FACE, SMALLEST_SHARE * min(image.shape[:2]))


def in_region(boxes: np.ndarray, image: np.ndarray, region: Region | None) -> np.ndarray:
    """Say which boxes have their centre in the region."""
    if region is None:
        return np.ones(len(boxes), bool)
    offset = centers(boxes) / image.shape[1::-1] - region[:2]
    return ((offset >= 0) & (offset <= region[2:])).all(axis=1)


def all_faces(
    mtcnn: MTCNN, image: np.ndarray, region: Region | None = None, smallest: float | None = None
) -> np.ndarray:
    boxes = face_boxes(mtcnn.detect([image], smallest or smallest_face(image))[0])
    return boxes[in_region(boxes, image, region)]


def main_face(
    mtcnn: MTCNN, image: np.ndarray, cropped: bool, region: Region | None = None
) -> np.ndarray | None:
    """Return the largest face in the region. Where MTCNN misses a cropped face, the image is the box."""
    height, width = image.shape[:2]
    smallest = min(height, width) / 3
    floor = max(smallest_face(image), smallest / 2 if cropped else 0)
    while True:  # large faces are many times quicker to look for
        boxes, last = all_faces(mtcnn, image, region, max(smallest, floor)), smallest <= floor
        if len(boxes) and (last or boxes[:, 2].max() > smallest):  # then no larger one can be hiding
            return boxes[boxes[:, 2].argmax()]
        if last:
            return np.array([0.0, 0.0, width, height]) if cropped else None
        smallest /= 3


def face_at(mtcnn: MTCNN, image: np.ndarray, head: tuple[float, float]) -> np.ndarray | None:
    """Return the confident face nearest the labelled head's centre, and never a bystander's."""
    faces = mtcnn.detect([image], BIWI_SMALLEST_FACE)[0]
    boxes = face_boxes(faces)[faces.scores > BIWI_CONFIDENCE]
    distance = np.linalg.norm(centers(boxes) - head, axis=1) / boxes[:, 2]
    return boxes[distance.argmin()] if (distance < 1).any() else None
