"""Time prediction against facenet-pytorch's MTCNN and sixdrepnet's network, turn by turn.

Usage: python benchmarks/prediction.py SMALL_MODEL_FOLDER PAPER_MODEL_FOLDER
"""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import torch
from common import DATA, in_turns, peer
from PIL import Image
from torchvision import transforms

import headpose
from headpose.cli import main as cli
from headpose.inference.recording import video_writer
from headpose.inference.video import Video

COPIES, FRAMES, PEER_FRAMES = 10, 900, 15  # the peer takes the same time for each photo or frame

detector = peer("facenet_pytorch").MTCNN(keep_all=True).eval()
peer("sixdrepnet")
network = peer("model").SixDRepNet("RepVGG-B1g2", "", deploy=True, pretrained=False).eval()
to_tensor = transforms.Compose([transforms.Resize(224), transforms.CenterCrop(224), transforms.ToTensor()])


@torch.inference_mode()
def peer_pipeline(pictures: Iterable[np.ndarray], poses: bool = True) -> None:
    """The peers at their best: no gradients, and one batch for a picture's faces."""
    for picture in pictures:
        boxes, _ = detector.detect(image := Image.fromarray(picture))
        if poses and boxes is not None:
            network(torch.stack([to_tensor(image.crop(tuple(box))) for box in boxes]))


def command(*arguments: object) -> None:
    """Run the command without the start of Python, but with the loading of the model."""
    if cli.main(list(map(str, arguments))):
        sys.exit(1)


def row(
    work: str, ours: Callable[[], object], our_count: int, theirs: Callable[[], object], their_count: int
) -> None:
    mine, other = np.divide(in_turns(ours, theirs), [our_count, their_count]) * 1000
    print(f"| {work} | {mine:.2f} | {other:.1f} | {other / mine:.1f}× |", flush=True)


def repeat(function: Callable[[], object], times: int) -> Callable[[], object]:
    function()  # the warm-up
    return lambda: [function() for _ in range(times)]


def main(small: str, paper: str, scratch: Path) -> None:
    print("Milliseconds for each face, photo or frame: the median of 3 rounds.\n")
    print("| Work | Ours | Peer | Speed-up |\n|---|--:|--:|--:|")
    one_face = repeat(torch.inference_mode()(partial(network, torch.rand(1, 3, 224, 224))), 8)
    for name, folder, times in ("the paper's network", paper, 30), ("`small`", small, 1000):
        estimator = headpose.load(folder)
        size = estimator.card.crop.size
        face = np.random.default_rng(0).integers(0, 256, (1, size, size, 3), dtype=np.uint8)
        row(
            f"One face, {name} at {size} px",
            repeat(partial(estimator.graph, face), times),
            times,
            one_face,
            8,
        )

    photos, out = sorted(DATA.glob("photos/*.jpg")), scratch / "poses.csv"
    (album := scratch / "photos").mkdir()
    for number, photo in enumerate(photos * COPIES):
        shutil.copyfile(photo, album / f"{number}.jpg")

    def peer_photos() -> None:
        peer_pipeline(cv2.imread(str(photo), cv2.IMREAD_COLOR_RGB) for photo in photos)

    for name, folder in ("the paper's network", paper), ("`small`", small):
        ours = partial(command, "predict", folder, album, "--out", out)
        row(f"A folder of group photos, {name}", ours, len(photos) * COPIES, peer_photos, len(photos))

    clip = [frame.image for frame in Video(DATA / "videos/no.mkv")]
    with video_writer(video := scratch / "video.mp4", 30) as write:
        for image in islice(cycle(clip + clip[::-1]), FRAMES):
            write(image)

    def peer_video(poses: bool) -> None:
        peer_pipeline((frame.image for frame in islice(Video(video), 15, 15 + PEER_FRAMES)), poses)

    ours = partial(command, "predict", small, video, "--out", out)
    row("640×480 video, `small`", ours, FRAMES, partial(peer_video, True), PEER_FRAMES)
    row("The same, against the peer's MTCNN alone", ours, FRAMES, partial(peer_video, False), PEER_FRAMES)

    program = Path(sys.executable).with_name("headpose")
    starts = {"predict` on one photo, `small`": ["predict", small, photos[0]], "--help`": ["--help"]}
    for name, arguments in starts.items():
        (seconds,) = in_turns(partial(subprocess.run, [program, *arguments], check=True, capture_output=True))
        print(f"| `headpose {name}, from process start | {1000 * seconds:.0f} | | |")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], sys.argv[2], Path(folder))
