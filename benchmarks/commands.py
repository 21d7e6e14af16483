"""Time and peak memory of each command, from process start, on a small input and on a large one.

Usage: python benchmarks/commands.py FINISHED_DEMO_PROJECT
"""

import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import cv2
from common import DATA

from headpose.inference.recording import video_writer
from headpose.inference.video import Video

MODEL = "runs/demo-small-0/model"


def measure(work: str, *command: object) -> None:
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {command}")
    print(f"| {work} | {time.perf_counter() - start:.1f} s | {usage.ru_maxrss / 2**20:.2f} GB |", flush=True)


def write_video(path: Path, frames: int, size: tuple[int, int]) -> Path:
    clip = [cv2.resize(frame.image, size) for frame in Video(DATA / "videos/yes.mkv")]
    with video_writer(path, 30) as write:
        for image in islice(cycle(clip + clip[::-1]), frames):
            write(image)
    return path


def main(scratch: Path) -> None:
    print("| Command | Time | Peak memory |\n|---|--:|--:|")
    photo, predict = min(DATA.glob("photos/*.jpg")), ("headpose", "predict", MODEL)
    measure("`init`", "headpose", "init", scratch / "new")
    measure("`dvc repro`, unchanged", "dvc", "repro")
    job_stages = "export demo-small-0", "evaluate demo-small-0"
    for stage in "plan", "validate heads", "split demo", *job_stages, "report", "publish":
        measure(f"`stage {stage}`", "headpose", "stage", *stage.split())
    measure("`score`, 10 BIWI frames", "headpose", "score", MODEL, DATA / "BIWI")
    measure("`score`, 1,852 of 300W-LP", "headpose", "score", MODEL, DATA / "300W_LP")
    measure("`labels`, the same", "headpose", "labels", DATA / "300W_LP", "--out", scratch / "labels.jpg")
    measure("`predict`, one photo", *predict, photo)
    measure("The same, from an MLflow URI", "headpose", "predict", "models:/headpose-demo@champion", photo)
    measure("`predict`, 1,852 photos", *predict, DATA / "300W_LP")
    measure("`predict --cropped`, 12,577 crops", *predict, DATA / "biwi_faces", "--cropped")
    for frames, size in (300, (640, 480)), (3000, (640, 480)), (300, (1920, 1440)):
        video = write_video(scratch / "video.mp4", frames, size)
        measure(f"`predict`, {frames:,} frames of {size[0]}×{size[1]}", *predict, video)
    measure("The same, with `--draw`", *predict, video, "--draw", scratch / "drawn")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    os.chdir(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
