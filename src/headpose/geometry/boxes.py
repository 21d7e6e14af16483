"""What a box from a user must be."""

import math
from collections.abc import Sequence

from headpose.geometry.crop import Box

SMALLEST_BOX = 4  # pixels


def box_fault(box: Box, shape: Sequence[int] | None = None) -> str | None:
    """Say why a box cannot be that of a face, in an image of this shape."""
    x, y, width, height = box
    if not (all(map(math.isfinite, box)) and min(width, height) > 0):
        return "the box has no positive size"
    if max(width, height) <= 1:
        return "the box is in shares of the image, and should be in pixels"
    if min(width, height) < SMALLEST_BOX:
        return f"the box is under {SMALLEST_BOX} pixels"
    if shape and not (-width < x < shape[1] and -height < y < shape[0]):
        return f"the box is outside the image, which is {shape[1]}×{shape[0]}"
    return None
