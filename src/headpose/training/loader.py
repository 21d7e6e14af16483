"""Decoded faces, served in batches."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from headpose.datasets.decoded import DecodedFaces
from headpose.storage.parallel import in_threads
from headpose.training.batch import Batch

GPU_SHARE = 0.35  # of a card's free memory, that the faces may take


class FaceLoader:
    """Lives on the GPU where it fits. Otherwise it is read through the page cache, a batch ahead."""

    def __init__(self, parts: Sequence[DecodedFaces], device: torch.device) -> None:
        self.parts, self.device = parts, device
        self.shape = (parts[0].size, parts[0].size, 3)
        self.starts = np.cumsum([0, *(len(part.rotations) for part in parts)])
        self.rotations = np.concatenate([part.rotations for part in parts])
        marks = [part.landmarks for part in parts if part.landmarks is not None]
        labels = [self.rotations, np.concatenate(marks)] if marks else [self.rotations]
        self.labels = [torch.tensor(each, dtype=torch.float32, device=device) for each in labels]
        self.resident: Tensor | None = None
        size = sum(part.path.stat().st_size for part in parts)
        if device.type == "cuda" and size < GPU_SHARE * torch.cuda.mem_get_info(device)[0]:
            self.resident = torch.empty(len(self), *self.shape, dtype=torch.uint8, device=device)
            for rows in torch.arange(len(self)).split(1024):
                self.resident[int(rows[0]) : int(rows[-1]) + 1] = self.read(rows)

    def __len__(self) -> int:
        return len(self.rotations)

    def read(self, rows: Tensor) -> Tensor:
        pixels = torch.empty(len(rows), *self.shape, dtype=torch.uint8, pin_memory=self.device.type == "cuda")
        faces, owners = pixels.numpy(), np.searchsorted(self.starts, rows.numpy(), side="right") - 1
        for owner in np.unique(owners):
            with self.parts[owner].path.open("rb", buffering=0) as file:
                for slot in np.flatnonzero(owners == owner):
                    file.seek((int(rows[slot]) - self.starts[owner]) * faces[slot].nbytes)
                    file.readinto(faces[slot].data)
        return pixels

    def batches(self, order: Tensor, batch_size: int) -> Iterator[Batch]:
        on_device = order.to(self.device).split(batch_size)
        if (resident := self.resident) is not None:
            faces = (resident[rows] for rows in on_device)
        else:
            read = in_threads(self.read, order.split(batch_size), threads=1, ahead=1)
            faces = (pixels.to(self.device, non_blocking=self.device.type == "cuda") for pixels in read)
        for rows, pixels in zip(on_device, faces, strict=True):
            yield Batch(pixels, *(each[rows] for each in self.labels))
