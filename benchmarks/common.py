"""What the benchmarks share. They read HEADPOSE_TEST_DATA, and the peers that `make peers` installs."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

ROOT = Path(__file__).resolve().parent.parent
DATA = (ROOT / os.environ.get("HEADPOSE_TEST_DATA", "../shared/data")).resolve()
MEDIAPIPE = ROOT / ".peers/mediapipe/bin/python"


def peer(name: str) -> ModuleType:
    """The peers pin an old torch, so they are installed apart, without their dependencies."""
    sys.path.append(str(ROOT / ".peers"))
    os.environ["TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD"] = "1"  # facenet-pytorch's own weights predate that format
    if not (ROOT / ".peers").is_dir():
        sys.exit("The peers are not installed. Run: make peers")
    return import_module(name)


def in_turns(*runs: Callable[[], object], rounds: int = 3) -> list[float]:
    """Return each run's median seconds. They take turns, so that a change in the machine hits all."""
    seconds: list[list[float]] = [[] for _ in runs]
    for _ in range(rounds):
        for run, times in zip(runs, seconds, strict=True):
            time.sleep(0.1)  # lets the last run's threads stop spinning
            start = time.perf_counter()
            run()
            times.append(time.perf_counter() - start)
    return [statistics.median(times) for times in seconds]


def biwi_labels() -> pd.DataFrame:
    """Return the table of `biwi_faces`, with image paths that work from anywhere."""
    labels = pd.read_csv(DATA / "biwi_faces/labels.csv")
    return labels.assign(image=[DATA / "biwi_faces" / name for name in labels.image])


def biwi_training_people() -> pd.DataFrame:
    return biwi_labels().query("split == 'train'").drop(columns="split")


def run_study(
    folder: Path, study: str, data: dict[str, Path | pd.DataFrame], changes: dict[str, Any]
) -> None:
    """Make a project in a new folder, run it as a user would, and print its tables."""
    (folder / "data").mkdir(parents=True)
    options = [f"--set={key}={json.dumps(value)}" for key, value in changes.items()]
    for name, source in data.items():
        path = source if isinstance(source, Path) else folder / "data" / f"{name}.csv"
        if isinstance(source, pd.DataFrame):
            source.to_csv(path, index=False)
        options.append(f"--data={name}={path}")
    subprocess.run(["headpose", "init", folder, f"--study={study}", *options], check=True)
    subprocess.run(["headpose", "run", "--jobs=2"], cwd=folder, check=True, stdout=sys.stderr)
    print((folder / "reports/tables.md").read_text())
