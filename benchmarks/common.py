"""What the benchmarks share. They read HEADPOSE_TEST_DATA, and the peers that `make peers` installs."""

import os
import statistics
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from types import ModuleType

ROOT = Path(__file__).resolve().parent.parent
DATA = (ROOT / os.environ.get("HEADPOSE_TEST_DATA", "../shared/data")).resolve()


def peer(name: str) -> ModuleType:
    """The peers pin an old torch, so they are installed apart, without their dependencies."""
    sys.path.append(str(ROOT / ".peers"))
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
