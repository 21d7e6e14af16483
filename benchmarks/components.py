"""What a Kubeflow component adds to its stage: each as a command, then as a task of `pipelines run`.

The study is tiny, so that the difference is not lost in the work. Set HEADPOSE_SHELF to measure with S3.
"""

import re
import subprocess
import sys
import tempfile
import time
from datetime import datetime
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
HEADPOSE = ["headpose"]
STUDY = ["datasets.heads.render.count=60", "grid.variants=[small]", "epochs=1", "image_size=32"]
NETWORK = """
from torch import nn

def linear(outputs, image_size):
    return nn.Sequential(nn.Flatten(), nn.Linear(3 * image_size**2, outputs))
"""
STAGES = ["plan", "prepare heads", "validate heads", "split demo"]
STAGES += ["train demo-small-0", "export demo-small-0", "evaluate demo-small-0", "report", "publish"]
EVENT = re.compile(
    r"^([\d:.]+) - INFO - (?:Executing task .*?'(\w+)|Task .*?'(\w+)[-\d]*'.* finished)", re.MULTILINE
)


def call(command: list[str], folder: Path) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return done.stderr


def new_project(folder: Path) -> Path:
    changes = [f"--set={change}" for change in [*STUDY, "backbone=network.py:linear"]]
    call([*HEADPOSE, "init", str(folder), *changes], ROOT)
    (folder / "network.py").write_text(NETWORK)
    return folder


def as_commands(folder: Path) -> dict[str, float]:
    seconds = {}
    for stage in map(str.split, STAGES):
        start = time.perf_counter()
        call([*HEADPOSE, "stage", *stage], folder)
        seconds[stage[0]] = time.perf_counter() - start
    return seconds


def as_components(folder: Path) -> dict[str, float]:
    log = call([sys.executable, "-m", "pipelines", "run", "--project", str(folder)], ROOT)
    events = [(datetime.strptime(clock, "%H:%M:%S.%f"), name) for clock, name, _ in EVENT.findall(log)]
    return {
        name: (end - start).total_seconds()
        for (start, name), (end, _) in zip(events[::2], events[1::2], strict=True)
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        commands = as_commands(new_project(Path(scratch, "commands")))
        components = as_components(new_project(Path(scratch, "components")))
    print("| Stage | Command (s) | Component (s) | Added (s) |\n|---|---|---|---|")
    for name, alone in commands.items():
        print(f"| {name} | {alone:.1f} | {components[name]:.1f} | {components[name] - alone:+.1f} |")
