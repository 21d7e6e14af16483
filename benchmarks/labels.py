"""Read and validate label files of 120,000 and 1,200,000 rows, to see that the cost grows linearly.

No image is opened: `scale.py` measures those.
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from headpose.datasets import checks, shards
from headpose.datasets.formats import list_dataset
from headpose.geometry import rotations
from headpose.geometry.crop import BOX
from headpose.study.dataset import Dataset


def write_labels(path: Path, rows: int) -> None:
    angles = pd.DataFrame(
        np.random.default_rng(0).uniform(-90, 90, (rows, 3)).round(3), columns=rotations.AXES
    )
    names = {"image": [f"{row // 100}/{row}.jpg" for row in range(rows)], "subject": np.arange(rows) // 100}
    angles.assign(**names, **dict.fromkeys(BOX, 100)).to_csv(path, index=False)


def measure(path: Path) -> str:
    started = time.perf_counter()
    samples = list_dataset(path).samples
    read = ((each.name, each.origin, each.subject, each.read_label()) for each in samples)
    columns = ["name", "origin", "subject", *rotations.AXES, *BOX]
    labels = pd.DataFrame(((*names, *label.angles, *label.box) for *names, label in read), columns=columns)
    labels[shards.MATRIX] = pd.DataFrame(rotations.from_euler(labels[rotations.AXES]).reshape(-1, 9))
    parsed = time.perf_counter()
    _, failures = checks.run_checks(
        "labels", labels.assign(split="", dropped=""), Dataset(path=""), path.parent / "docs"
    )
    assert not failures, failures
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    reading, checking = parsed - started, time.perf_counter() - parsed
    return f"| {len(labels):,} | {reading:.1f} s | {checking:.1f} s | {peak:.1f} GB |"


if __name__ == "__main__":
    print("| Rows | Read | Validate | Peak memory |\n|--:|--:|--:|--:|")
    for rows in 120_000, 1_200_000:
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            write_labels(file := Path(folder) / "labels.csv", rows)
            print(process.submit(measure, file).result(), flush=True)
