"""Draw a pose as the head's three axes."""

import cv2
import numpy as np

from headpose.geometry.crop import Box, face_size

# RGB. Red points out of the person's left ear, green down, and blue along the nose.
COLORS = np.array([(235, 60, 50), (40, 190, 80), (40, 120, 255)])
DIRECTIONS = np.array([1, 1, -1])
FRACTION_BITS = 4  # OpenCV draws to a fraction of a pixel in fixed point


def draw_axes(image: np.ndarray, matrix: np.ndarray, box: Box, pale: bool = False) -> None:
    """Draw on an RGB image, in place. Pale, thin axes suit a label beside a prediction."""
    center = np.add(box[:2], np.divide(box[2:], 2))
    size = face_size(box)
    axes = (matrix * DIRECTIONS).T
    thickness = max(round(size / 100), 1) if pale else max(round(size / 40), 2)
    for index in np.argsort(-axes[:, 2]):  # the far ones first
        ends = np.array([center, center + 0.65 * size * axes[index, :2]]) * 2**FRACTION_BITS
        start, tip = ends.clip(-1e9, 1e9).round().astype(int).tolist()
        color = ((COLORS[index] + 2 * 255) / 3 if pale else COLORS[index]).tolist()
        cv2.line(image, start, tip, color, thickness, cv2.LINE_AA, FRACTION_BITS)
        if pale:
            cv2.circle(image, tip, 3 * thickness << FRACTION_BITS, color, -1, cv2.LINE_AA, FRACTION_BITS)
