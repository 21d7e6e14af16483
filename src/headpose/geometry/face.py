"""The landmarks that a self-framing network gives. Their bounds are the face box."""

import numpy as np

from headpose.geometry.crop import Box, bounds, face_size

# The mean of the rendered people at zero pose: millimetres along the camera's axes, from the head's centre,
# which is between the ears at eye level.
_JAW = [[70, 6, -16], [65, 44, -26], [55, 77, -39], [27, 95, -75]]
_BROW = [[51, -20, -74], [32, -33, -90], [15, -28, -94]]
_EYE_AND_MOUTH_CORNERS = [[41, -8, -72], [24, 49, -95]]
_NOSE_LIP_AND_CHIN = [[0, 23, -119], [0, 61, -104], [0, 97, -93]]
_SIDE = np.array(_JAW + _BROW + _EYE_AND_MOUTH_CORNERS, float)

MEAN_FACE = np.vstack([_SIDE * [-1, 1, 1], _SIDE, _NOSE_LIP_AND_CHIN])  # the person's right side comes first
LANDMARKS = len(MEAN_FACE)
SIDE_POINTS = len(_SIDE)


def mean_landmarks(rotation: np.ndarray, box: Box) -> np.ndarray:
    """Return the mean face in a pose, with the centre and size of a box. Shape: (LANDMARKS, 2)."""
    points = MEAN_FACE @ rotation[:2].T
    own, box = bounds(points), np.asarray(box)
    return (points - own[:2] - own[2:] / 2) * face_size(box) / face_size(own) + box[:2] + box[2:] / 2
