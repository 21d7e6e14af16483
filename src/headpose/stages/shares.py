"""How jobs that run at once share this machine."""

import os
import re
import shutil
import subprocess
from functools import cache
from itertools import cycle, islice


@cache
def installed_gpus() -> list[str]:
    """Return NVIDIA's GPUs, or their MIG parts. Torch is slow to ask."""
    if not shutil.which("nvidia-smi"):
        return []
    cards = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout.split("\nGPU ")
    found = (re.findall(r"\(UUID: ([^)]+)\)", card) for card in cards)
    return [name for names in found for name in names[1:] or names]


def gpus() -> list[str]:
    """Return those that may be used, as CUDA_VISIBLE_DEVICES names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [each for each in map(str.strip, visible.split(",")) if each not in ("", "-1")]
    return installed_gpus()


def threads(jobs: int = 1) -> int:
    """Return how many each job has: what the user has set, or else its share of the cores."""
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdigit() and int(given):
        return int(given)
    return max(cores() // jobs, 1)


@cache
def cores() -> int:
    from joblib import cpu_count  # which knows a container's quota

    return cpu_count(only_physical_cores=True)


def shares(jobs: int) -> list[dict[str, str]]:
    """Return each worker's environment variables. A lone worker runs just as `dvc repro` would."""
    if jobs == 1:
        return [{}]
    cards = [{"CUDA_VISIBLE_DEVICES": name} for name in gpus()] or [{}]
    return [card | {"OMP_NUM_THREADS": str(threads(jobs))} for card in islice(cycle(cards), jobs)]
