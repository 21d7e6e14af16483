"""Time `headpose run` against `dvc repro`, a job's cost apart from its training, and `headpose status`.

Processor times are in brackets.

Usage: python benchmarks/grid.py NEW_DIR [speed] [overhead]
"""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from headpose.study.compose import compose

STUDY = ["datasets.heads.render.count=600", "grid.variants=[small]", "weights=random"]
SMALL = ["image_size=64", "epochs=6"]
BRIEF = ["image_size=32", "epochs=1", "optimizer=adam"]
UNITS = {"s": 1, "min": 60, "h": 3600}


class Timed(NamedTuple):
    seconds: float
    processor: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s ({self.processor:.1f} s)"


def timed(project: Path, command: str) -> Timed:
    start, used = time.perf_counter(), processor_time()
    done = subprocess.run(command.split(), cwd=project, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"`{command}` failed in {project}:\n{done.stdout}{done.stderr}")
    return Timed(time.perf_counter() - start, processor_time() - used, done.stdout)


def processor_time() -> float:
    return sum(os.times()[2:4])


def configure(project: Path, *changes: str) -> Path:
    pairs = [(key, value) for key, _, value in (change.partition("=") for change in [*STUDY, *changes])]
    (project / "params.yaml").write_text(compose("demo", changes=pairs))
    return project


def copy(project: Path, name: str) -> Path:
    return Path(shutil.copytree(project, project.with_name(name)))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def speed(prepared: Path) -> None:
    """One job has run, and eight are left."""
    begun = configure(copy(prepared, "begun"), *SMALL, f"grid.seeds={[*range(9)]}")
    timed(begun, "dvc repro evaluate@demo-small-0")
    print("\n| Eight small jobs | Time | Speed-up | `status` foresaw | Then `dvc repro` trains |")
    print("|---|--:|--:|--:|--:|")
    serial = None
    for command in "dvc repro", "headpose run", "headpose run --jobs 2":
        project = copy(begun, command.replace(" ", "_"))
        status = timed(project, "headpose status" + " --jobs 2" * ("--jobs" in command)).output
        count, unit = re.findall(rf"([\d.]+) (\w+) with `{command}`", status)[0]
        run, foreseen = timed(project, command), float(count) * UNITS[unit]
        serial, left = serial or run.seconds, timed(project, "dvc repro").output.count("Running stage 'train")
        estimate = f"{foreseen:.0f} s ({foreseen / run.seconds:.2f}×)"
        row(f"`{command}`", run, f"{serial / run.seconds:.2f}×", estimate, left)


def overhead(prepared: Path) -> None:
    """All that is not training counts, also the start, the report and publishing."""
    print()
    row("Jobs", "`headpose run`", "A job, apart from training", "`status` before", "After", "After an edit")
    print("|--:|--:|--:|--:|--:|--:|")
    for jobs in 10, 100:
        grid = [*BRIEF, f"grid.seeds={[*range(jobs // 5)]}"]
        project = configure(copy(prepared, f"jobs_{jobs}"), *grid, "grid.sweep={turn: [0, 1, 2, 3, 4]}")
        before, run, after = (timed(project, f"headpose {each}") for each in ("status", "run", "status"))
        training = sum(pd.read_csv(path).seconds.max() for path in project.glob("runs/*/history.csv"))
        edited = timed(configure(project, *grid, "grid.sweep={turn: [0, 1, 2, 3, 5]}"), "headpose status")
        row(jobs, run, f"{(run.seconds - training) / jobs:.1f} s", before, after, edited)


if __name__ == "__main__":
    parts = {"speed": speed, "overhead": overhead}
    if len(sys.argv) < 2 or not {*sys.argv[2:]} <= {*parts}:
        sys.exit(__doc__)
    (folder := Path(sys.argv[1]).absolute()).mkdir(parents=True)
    timed(folder, "headpose init prepared")
    timed(configure(folder / "prepared"), "dvc repro split@demo")
    for name in sys.argv[2:] or parts:
        parts[name](folder / "prepared")
