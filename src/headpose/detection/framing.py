"""Which detected face is meant, and its box as the labels would have drawn it."""

import numpy as np

from headpose.detection.mtcnn import MTCNN, Faces

# MTCNN's box takes in the forehead. Against 300W-LP's landmark boxes, it is this much too large,
# and this many of its sizes too high.
SHRINK, DROP = 0.92, 0.125
SMALLEST_FACE = 20
BIWI_CONFIDENCE, BIWI_SMALLEST_FACE = 0.9, 48


def face_boxes(faces: Faces) -> np.ndarray:
    """Return the detections as square face boxes, in the sense of `headpose.crop`. Shape: (n, 4)."""
    boxes, landmarks = faces.boxes.astype(float), faces.landmarks
    size = np.sqrt(boxes[:, 2:].prod(axis=1, keepdims=True))
    down = landmarks[:, 3:].mean(axis=1) - landmarks[:, :2].mean(axis=1)  # from the eyes to the mouth
    down /= np.linalg.norm(down, axis=1, keepdims=True).clip(min=1e-6)
    center = boxes[:, :2] + boxes[:, 2:] / 2 + DROP * size * down
    return np.hstack([center - SHRINK * size / 2, SHRINK * size, SHRINK * size])


def main_face(mtcnn: MTCNN, image: np.ndarray, cropped: bool) -> np.ndarray | None:
    """Return the largest face. An image that is one cropped face is its own box, where MTCNN misses."""
    height, width = image.shape[:2]
    smallest = min(height, width) / 3
    while True:  # large faces are many times quicker to look for
        if len(boxes := face_boxes(mtcnn.detect([image], max(smallest, SMALLEST_FACE))[0])):
            largest = boxes[boxes[:, 2].argmax()]
            if not cropped or largest[2] > smallest:
                return largest
        if cropped:
            return np.array([0.0, 0.0, width, height])
        if smallest <= SMALLEST_FACE:
            return None
        smallest /= 3


def face_at(mtcnn: MTCNN, image: np.ndarray, head: tuple[float, float]) -> np.ndarray | None:
    """Return the confident face nearest the labelled head's centre, and never a bystander's."""
    faces = mtcnn.detect([image], BIWI_SMALLEST_FACE)[0]
    boxes = face_boxes(faces)[faces.scores > BIWI_CONFIDENCE]
    distance = np.linalg.norm(boxes[:, :2] + boxes[:, 2:] / 2 - head, axis=1) / boxes[:, 2]
    return boxes[distance.argmin()] if (distance < 1).any() else None
