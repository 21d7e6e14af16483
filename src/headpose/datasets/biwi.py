"""BIWI: a folder for each video, with a `_pose.txt` beside each `_rgb.png`."""

from functools import partial
from pathlib import Path

import numpy as np

from headpose.datasets.sample import Label, Listing, Sample
from headpose.geometry import rotations

FRAME, POSE = "_rgb.png", "_pose.txt"
SAME_PERSON = {"21": "02", "15": "03", "18": "05", "22": "07"}
TEST_VIDEOS = {"04", "06", "09", "11", "13", "17", "20", "24"}  # 30% of the frames; no one is in the rest
FOCAL_LENGTH, IMAGE_CENTER = 518.0, (320.0, 240.0)  # near enough to tell the sitter from a bystander


def list_samples(root: str, files: list[str]) -> Listing:
    frames: dict[tuple[str, str], Sample] = {}  # a download may hold a video twice
    for suffix in FRAME, POSE:
        for stem in (name.removesuffix(suffix) for name in files if name.endswith(suffix)):
            *_, video, frame = f"{root}/{stem}".replace("\\", "/").split("/")
            pose = f"{root}/{stem}{POSE}"
            sample = Sample(
                name=f"{video}/{frame}{FRAME}",
                image=f"{root}/{stem}{FRAME}",
                label_file=pose,
                origin=stem + POSE,
                read_label=partial(read_label, pose),
                subject=f"biwi_{SAME_PERSON.get(video, video)}",
                held_out=video in TEST_VIDEOS,
            )
            frames.setdefault((video, frame), sample)
    return Listing("biwi", [frames[key] for key in sorted(frames)], angle_limit=99)


def read_label(path: str) -> Label:
    numbers = np.array(Path(path).read_bytes().split(), dtype=float)
    if len(numbers) != 12:
        raise ValueError(f"it has {len(numbers)} numbers, not a rotation's 9 and a position's 3")
    rotation, (x, y, z) = numbers[:9].reshape(3, 3), numbers[9:]
    if not (
        np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) and np.linalg.det(rotation) > 0 and z > 0
    ):
        raise ValueError("its numbers are not a rotation and a position in front of the camera")
    head = IMAGE_CENTER[0] + FOCAL_LENGTH * x / z, IMAGE_CENTER[1] + FOCAL_LENGTH * y / z
    return Label(tuple(rotations.folded_euler(rotation)), head=head)
