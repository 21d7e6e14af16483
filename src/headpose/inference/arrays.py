"""Check the images and boxes that a caller gives."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike

from headpose.geometry.boxes import box_fault
from headpose.storage import images

type Image = np.ndarray | bytes | str | Path
Color = Literal["rgb", "bgr"]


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
