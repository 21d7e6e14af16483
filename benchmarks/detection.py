"""Time our MTCNN against facenet-pytorch's, turn by turn, and count the faces on which they agree."""

import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from common import DATA, in_turns, peer
from scipy.optimize import linear_sum_assignment
from torchvision.ops import box_convert, box_iou

from headpose.inference.mtcnn import MTCNN
from headpose.inference.mtcnn_graphs import write_graphs

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROUNDS = 3


@dataclass(frozen=True)
class Work:
    name: str
    images: list[np.ndarray]
    min_face: int
    batched: bool = True


def read(pattern: str, step: int = 1) -> list[np.ndarray]:
    paths = sorted(DATA.glob(pattern))[::step]
    if not paths:
        sys.exit(f"{DATA} has no {pattern}. Set HEADPOSE_TEST_DATA to the folder of test data.")
    return [cv2.imread(str(path), cv2.IMREAD_COLOR_RGB) for path in paths]


def workloads() -> list[Work]:
    frames = read("BIWI/01/*_rgb.png")
    crops = [cv2.resize(image, (128, 128)) for image in read("biwi_faces/*/*.jpg", 100)]
    return [
        Work("640×480 frames, one by one", frames, 20, batched=False),
        Work("640×480 frames, batched", frames, 20),
        Work("640×480 frames, one by one", frames, 80, batched=False),
        Work("640×480 frames, batched", frames, 80),
        Work("Group photos", read("photos/*.jpg"), 20),
        Work("128 px face crops, batched", crops, 50),
    ]


def run_ours(detector: MTCNN, work: Work) -> list[np.ndarray]:
    batches = [work.images] if work.batched else [[image] for image in work.images]
    return [faces.boxes for batch in batches for faces in detector.detect(batch, work.min_face)]


def run_peer(model: torch.nn.Module, work: Work, batched: bool) -> list[np.ndarray]:
    """Return each image's corner boxes. The peer batches only images of one size."""
    batches = defaultdict(list)
    for index, image in enumerate(work.images):
        batches[image.shape if batched else index].append(index)
    model.min_face_size = work.min_face
    found = {}
    for batch in batches.values():
        boxes, _ = model.detect(np.stack([work.images[index] for index in batch]))
        found.update(zip(batch, boxes, strict=True))
    return [np.array([] if found[i] is None else found[i], np.float32).reshape(-1, 4) for i in sorted(found)]


def count_matches(ours: np.ndarray, theirs: np.ndarray) -> int:
    close = box_iou(box_convert(torch.tensor(ours), "xywh", "xyxy"), torch.tensor(theirs)).numpy() > 0.5
    return int(close[linear_sum_assignment(close, maximize=True)].sum())


def compare(detector: MTCNN, model: torch.nn.Module, work: Work) -> str:
    """Return a table row. The peer is credited with the faster of batched and one by one."""
    runs = [partial(run_ours, detector, work), partial(run_peer, model, work, False)]
    if work.batched:
        runs.append(partial(run_peer, model, work, True))
    ours, theirs, *_ = [run() for run in runs]  # also the warm-up
    our_ms, *peer_ms = np.array(in_turns(*runs, rounds=ROUNDS)) * 1000 / len(work.images)
    matched = sum(map(count_matches, ours, theirs))
    missed, extra = sum(map(len, theirs)) - matched, sum(map(len, ours)) - matched
    return (
        f"| {work.name} | {len(work.images)} | {work.min_face} | {our_ms:.2f} | {min(peer_ms):.2f} "
        f"| {min(peer_ms) / our_ms:.1f}× | {matched} | {missed} | {extra} |"
    )


def main() -> None:
    theirs = peer("facenet_pytorch").MTCNN(keep_all=True, device=DEVICE).eval()
    with tempfile.TemporaryDirectory() as folder:
        write_graphs(Path(folder))
        detector = MTCNN(Path(folder))
    print(f"Milliseconds per image, median of {ROUNDS} rounds. Ours runs on the CPU, the peer on {DEVICE}.")
    print("Detections match at IoU > 0.5. Missed: only the peer found it. Extra: only we did.\n")
    print("| Work | Images | Smallest face | Ours | facenet-pytorch | Speed-up | Matched | Missed | Extra |")
    print("|---|" + "---:|" * 8)
    for work in workloads():
        print(compare(detector, theirs, work), flush=True)


if __name__ == "__main__":
    main()
