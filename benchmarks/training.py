"""Train the paper's network with our loop, and with a plain loop in the style of the reference code.

Each runs in a process of its own, on the GPU if there is one. Needs no DVC, MLflow or kfp.
"""

import multiprocessing
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import timm
import torch
from common import DATA
from PIL import Image
from scipy.io import loadmat
from torch import Tensor
from torchvision import transforms

from headpose.datasets.decoded import DecodedFaces
from headpose.datasets.formats import list_dataset
from headpose.geometry import rotations
from headpose.models.network import PoseNetwork
from headpose.process import ENVIRONMENT
from headpose.storage import images
from headpose.study.settings import Settings
from headpose.training import hardware
from headpose.training.augmentation import augment
from headpose.training.batch import Batch
from headpose.training.learner import Learner
from headpose.training.loader import FaceLoader

SETTINGS = Settings(weights="random")  # random weights take the same time
GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
WARM_UP, STEPS = (10, 100) if GPU else (1, 3)
SAMPLES = list_dataset(DATA / "300W_LP").samples[: 1800 if GPU else 256]
ORDER = np.resize(np.arange(len(SAMPLES)), (WARM_UP + STEPS) * SETTINGS.batch_size)

Loop = tuple[Iterator, Callable[..., object]]  # batches, and the step that learns from one


class PlainDataset(torch.utils.data.Dataset):
    transform = transforms.Compose(
        [transforms.RandomResizedCrop(224, (0.8, 1)), transforms.ToTensor(), transforms.Normalize(0.5, 0.5)]
    )

    def __getitem__(self, index: int) -> tuple[Tensor, Tensor]:
        fields = loadmat(SAMPLES[index].label_file)
        low, high = fields["pt2d"].min(axis=1), fields["pt2d"].max(axis=1)
        corners = (*low - 0.4 * (high - low), *high + [0.4, 0.12] * (high - low))
        face = Image.open(SAMPLES[index].image).convert("RGB").crop(corners)
        rotation = rotations.from_euler(np.degrees(fields["Pose_Para"][0, [1, 0, 2]]))
        return self.transform(face), torch.tensor(rotation, dtype=torch.float32)


def plain(scratch: Path) -> Loop:
    torch.backends.cudnn.benchmark = True
    network = timm.create_model(SETTINGS.backbone, num_classes=9).to(DEVICE)
    optimizer = torch.optim.Adam(network.parameters(), SETTINGS.backbone_lr)

    def step(faces: Tensor, true: Tensor) -> float:
        u, _, vt = torch.linalg.svd(network(faces.to(DEVICE)).view(-1, 3, 3))
        predicted = torch.cat([u[..., :2], u[..., 2:] * torch.det(u @ vt)[:, None, None]], dim=2) @ vt
        cosine = ((predicted * true.to(DEVICE)).sum(dim=(1, 2)) - 1) / 2
        loss = cosine.clamp(-1 + 1e-7, 1 - 1e-7).acos().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()

    workers = {"num_workers": 4, "multiprocessing_context": "fork"} if GPU else {}
    loader = torch.utils.data.DataLoader(
        PlainDataset(), SETTINGS.batch_size, sampler=ORDER.tolist(), **workers
    )
    return iter(loader), step


def ours(scratch: Path) -> Loop:
    machine, crop = hardware.set_up("auto", compile=True), SETTINGS.training_crop
    labels = [sample.read_label() for sample in SAMPLES]
    with (scratch / "faces").open("wb") as file:  # decoded once, as the train stage does before its loop
        for sample, label in zip(SAMPLES, labels, strict=True):
            file.write(crop(images.decode(Path(sample.image).read_bytes()), label.box).data)
    decoded = DecodedFaces(
        scratch / "faces", crop.size, rotations.from_euler([label.angles for label in labels])
    )
    batches = FaceLoader([decoded], machine.device).batches(torch.from_numpy(ORDER), SETTINGS.batch_size)
    learner = Learner(PoseNetwork(SETTINGS), SETTINGS, machine)
    augmented = machine.replayed(partial(augment, settings=SETTINGS))
    return batches, lambda *batch: learner.step(augmented(Batch(*batch)), 1)


def measure(build: Callable[[Path], Loop]) -> tuple[float, float, float]:
    """Return faces per second, the share of the time that the loop waits for input, and peak GB."""
    with tempfile.TemporaryDirectory() as scratch:
        batches, step = build(Path(scratch))
        for batch in islice(batches, WARM_UP):
            step(*batch)
        wait = torch.cuda.synchronize if GPU else lambda: None
        wait()
        started = stepped = time.perf_counter()
        loading = 0.0
        for batch in batches:
            loading += time.perf_counter() - stepped
            step(*batch)
            stepped = time.perf_counter()
        wait()
        seconds = time.perf_counter() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return STEPS * SETTINGS.batch_size / seconds, loading / seconds, peak


def main() -> None:
    print(f"EfficientNetV2-S, 224 px, batch {SETTINGS.batch_size}, on {DEVICE}, over {STEPS} steps.\n")
    print("| Loop | Faces/s | Speed-up | Waiting for input | Peak host memory |\n|---|--:|--:|--:|--:|")
    reference = None
    for build in plain, ours:
        if build is ours:
            os.environ.update(ENVIRONMENT)
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            speed, loading, peak = process.submit(measure, build).result()
        reference = reference or speed
        print(
            f"| {build.__name__} | {speed:.2f} | {speed / reference:.2f}× | {loading:.1%} | {peak:.1f} GB |",
            flush=True,
        )


if __name__ == "__main__":
    main()
