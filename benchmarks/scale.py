"""Time and memory at the real size: 300W-LP's 122,450 samples, as copies of the ones at hand.

Usage: python benchmarks/scale.py [SAMPLES [KEY=VALUE]...]. It trains `small` for one epoch.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from itertools import cycle
from pathlib import Path

import psutil
from common import DATA

from headpose.datasets.formats import list_dataset


def fill(folder: Path, count: int) -> None:
    """Copy samples under new names. A trailing comment makes each image's bytes its own."""
    samples = [
        (Path(each.image).read_bytes(), Path(each.label_file))
        for each in list_dataset(DATA / "300W_LP").samples
    ]
    folder.mkdir()
    for number, (image, label) in zip(range(count), cycle(samples)):
        stem = f"HELEN_{number // 32}_1_{number % 32}"
        (folder / f"{stem}.jpg").write_bytes(image + stem.encode())
        (folder / f"{stem}.mat").symlink_to(label)


def measure(title: str, project: Path, *arguments: str) -> None:
    """Print the time, the cores kept busy, and the peak resident memory of the whole process tree."""
    psutil.cpu_percent()
    started, peak = time.perf_counter(), 0
    process = psutil.Popen(["dvc", "repro", *arguments], cwd=project, stdout=sys.stderr)
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
        time.sleep(0.2)
    if process.returncode:
        sys.exit(f"{title} failed")
    seconds, cores = time.perf_counter() - started, psutil.cpu_percent() / 100 * psutil.cpu_count()
    print(f"| {title} | {seconds:.0f} s | {cores:.1f} | {peak / 2**30:.1f} GB |", flush=True)


def main(scratch: Path, count: str = "122450", *changes: str) -> None:
    fill(scratch / "300W_LP", int(count))
    project = scratch / "study"
    data = [f"--data=300w_lp={scratch / '300W_LP'}", f"--data=aflw2000={DATA / 'AFLW2000'}"]
    grid = ["grid.protocols=[p1]", "grid.variants=[small]", "protocols.p1.test=[aflw2000]"]
    settings = ["epochs=1", "extra_data=[]", *grid, *changes]
    subprocess.run(
        ["headpose", "init", project, "--study=best", *data, *(f"--set={each}" for each in settings)],
        check=True,
    )
    print(f"| {int(count):,} samples | Time | Cores busy | Peak memory |\n|---|--:|--:|--:|")
    measure("plan", project, "plan")
    measure("prepare", project, "--single-item", "prepare@300w_lp")
    measure("validate and split", project, "split")
    measure("train", project, "--single-item", "train@p1-small-0")
    measure("evaluate, report and publish", project)
    measure("an unchanged rerun", project)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), *sys.argv[1:])
