"""Which detected face is meant, and its box as the labels would have drawn it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from headpose.geometry.crop import Crop, Window
from headpose.inference import pixels
from headpose.inference.mtcnn import FOUND, MTCNN, Detections, distinct

Region = Sequence[float]  # x, y, width and height, as shares of the image

# MTCNN's box takes in the forehead. Against 300W-LP's landmark boxes, it is this much too large,
# and this many of its sizes too high.
SHRINK, DROP = 0.92, 0.125
SMALLEST_FACE, SMALLEST_SHARE = 20, 1 / 100  # pixels, and share of the image's shorter side
AS_MTCNN = Crop(size=48, scale=1.22, lift=DROP / SHRINK)  # the square that O-Net expects around a face
DARK = 1.5  # the gain from which a lit copy is searched too
BIWI_CONFIDENCE, BIWI_SMALLEST_FACE = 0.9, 48


def face_boxes(faces: Detections) -> np.ndarray:
    """Return the detections as square face boxes, in the sense of `geometry.crop`. Shape: (n, 4)."""
    boxes = faces.boxes.astype(float)
    size = np.sqrt(boxes[:, 2:].prod(axis=1, keepdims=True))
    center = centers(boxes) + DROP * size * downwards(faces)
    return np.hstack([center - SHRINK * size / 2, SHRINK * size, SHRINK * size]).round(2)  # as CSV holds it


def downwards(faces: Detections) -> np.ndarray:
    """Return the direction from the eyes to the mouth. Shape: (n, 2)."""
    down = faces.landmarks[:, 3:].mean(axis=1) - faces.landmarks[:, :2].mean(axis=1)
    return down / np.linalg.norm(down, axis=1, keepdims=True).clip(min=1e-6)


def face_windows(faces: Detections) -> list[Window]:
    turns = [math.atan2(-right, down) for right, down in downwards(faces).tolist()]
    return list(map(Window.of, face_boxes(faces).tolist(), turns))


def apart(a: Window, b: Window) -> float:
    """Return how far apart two windows are in place and size, in sizes of the smaller."""
    return (math.hypot(a.x - b.x, a.y - b.y) + abs(a.size - b.size) / 2) / min(a.size, b.size)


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


def detect(mtcnn: MTCNN, image: np.ndarray, smallest: float, least: float = FOUND) -> Detections:
    """Search an image, and also a lit copy of a dark one, since lighting it may burn a face out."""
    faces = mtcnn.detect([image], smallest, least)[0]
    if pixels.gain(image) < DARK:
        return faces
    faces += mtcnn.detect([pixels.lit(image)], smallest, least)[0]
    return faces[distinct(faces.boxes, faces.scores)]


def checked(mtcnn: MTCNN, image: np.ndarray, windows: Sequence[Window]) -> list[tuple[Window, float]]:
    """Return O-Net's window and score for the face in each window, at any turn."""
    if not windows:
        return []
    side = AS_MTCNN.size
    faces = mtcnn.judge(np.array([pixels.lit(pixels.cut(image, AS_MTCNN, each)) for each in windows]))
    answers = []
    for window, seen, score in zip(windows, face_windows(faces), faces.scores.tolist(), strict=True):
        x, y = AS_MTCNN.to_image(np.array([seen[:2]]) * 2 / side - 1, window)[0].tolist()
        size = max(seen.size / side * AS_MTCNN.scale * window.size, 1.0)
        answers.append((Window(x, y, size, window.turn + seen.turn), score))
    return answers


def largest_first(
    image: np.ndarray, cropped: bool, smallest: float | None = None
) -> Iterator[tuple[float, float]]:
    """Yield ever smaller faces to search for, each with the size above which no larger one can be hiding.

    Large faces are many times quicker to look for.
    """
    size = min(image.shape[:2]) / 3
    floor = smallest or max(smallest_face(image), size / 2 if cropped else 0)
    while size > floor:
        yield size, size
        size /= 3
    yield floor, 0


def main_face(
    mtcnn: MTCNN, image: np.ndarray, cropped: bool, region: Region | None = None
) -> np.ndarray | None:
    """Return the largest face in the region. Where MTCNN misses a cropped face, the image is the box."""
    for smallest, enough in largest_first(image, cropped):
        boxes = face_boxes(detect(mtcnn, image, smallest))
        boxes = boxes[in_region(boxes, image, region)]
        if len(boxes) and boxes[:, 2].max() > enough:
            return boxes[boxes[:, 2].argmax()]
    return whole(image) if cropped else None


def whole(image: np.ndarray) -> np.ndarray:
    return np.array([0.0, 0.0, image.shape[1], image.shape[0]])


def face_at(mtcnn: MTCNN, image: np.ndarray, head: tuple[float, float]) -> np.ndarray | None:
    """Return the confident face nearest the labelled head's centre, and never a bystander's."""
    faces = detect(mtcnn, image, BIWI_SMALLEST_FACE)
    boxes = face_boxes(faces)[faces.scores > BIWI_CONFIDENCE]
    distance = np.linalg.norm(centers(boxes) - head, axis=1) / boxes[:, 2]
    return boxes[distance.argmin()] if (distance < 1).any() else None
