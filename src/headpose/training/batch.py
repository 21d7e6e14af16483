"""What a step learns from."""

from collections.abc import Callable
from typing import NamedTuple

from torch import Tensor


class Batch(NamedTuple):
    images: (
        Tensor  # RGB bytes (n, size, size, 3) from the loader; (n, 3, size, size) in 0 to 1 once augmented
    )
    rotations: Tensor  # (n, 3, 3)
    # For a network that frames itself:
    landmarks: Tensor | None = None  # (n, LANDMARKS, 2), from −1 to 1 across the image
    present: Tensor | None = None  # (n,): 0 for an image with no head, whose other labels mean nothing

    def map(self, function: Callable[[Tensor], Tensor]) -> "Batch":
        return Batch._make(None if each is None else function(each) for each in self)

    def split(self, parts: int) -> list["Batch"]:
        pieces = ([None] * parts if each is None else each.tensor_split(parts) for each in self)
        return [Batch._make(part) for part in zip(*pieces, strict=True)]
