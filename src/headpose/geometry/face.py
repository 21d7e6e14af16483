"""The landmarks that a self-framing network gives. Their bounds are the face box."""

from typing import Any

import numpy as np

from headpose.geometry.crop import Box, bounds, face_size

# The mean of the rendered people at zero pose: millimetres along the camera's axes, from the head's centre,
# which is between the ears at eye level.
_JAW = [[69, 6, -16], [62, 44, -24], [52, 76, -33], [26, 95, -67]]
_BROW = [[50, -19, -74], [32, -33, -91], [15, -27, -95]]
_EYE_AND_MOUTH_CORNERS = [[41, -7, -73], [24, 50, -88]]
_NOSE_LIP_AND_CHIN = [[0, 24, -116], [0, 62, -98], [0, 98, -85]]
_SIDE = np.array(_JAW + _BROW + _EYE_AND_MOUTH_CORNERS, float)

MEAN_FACE = np.vstack([_SIDE * [-1, 1, 1], _SIDE, _NOSE_LIP_AND_CHIN])  # the person's right side comes first
LANDMARKS = len(MEAN_FACE)
SIDE_POINTS = len(_SIDE)


def widening[Facing: Any](facing: Facing) -> Facing:
    """Return how many face sizes a window has. From behind, one that fitted the face would show only hair.

    `facing` is a rotation's last entry, as an array or a tensor: 1 from the front, and −1 from behind.
    """
    return 1 + 0.55 * (-facing / 0.6).clip(0, 1)


def head_box(landmarks: np.ndarray, rotation: np.ndarray) -> np.ndarray:
    """Return the box to crop by: the landmarks' own, widened about its centre."""
    corner, sides = bounds(landmarks).reshape(2, 2)
    wide = sides * widening(rotation[2, 2])
    return np.concatenate([corner + (sides - wide) / 2, wide])


def mean_landmarks(rotation: np.ndarray, box: Box) -> np.ndarray:
    """Return the mean face (LANDMARKS, 2) in a pose, whose `head_box` has the centre and size of a box."""
    points = MEAN_FACE @ rotation[:2].T
    own, box = head_box(points, rotation), np.asarray(box)
    return (points - own[:2] - own[2:] / 2) * face_size(box) / face_size(own) + box[:2] + box[2:] / 2
