"""`headpose predict` against MediaPipe's face mesh, turn by turn and from process start, on 640×480 H.264.

MediaPipe is told exactly how many faces there are, which spares it every search. With --hour, this gives
the peak memory on 3 minutes and on an hour instead.
Usage: python benchmarks/video.py MODEL [--hour]
"""

import argparse
import tempfile
from itertools import cycle, islice
from pathlib import Path

import av
import cv2
import numpy as np
from common import DATA, MEDIAPIPE
from processes import HEADPOSE, cost

from headpose.inference.recording import video_writer
from headpose.inference.video import Video

RATE, LOOP = 30, 132  # the clip forwards and backwards
FACE_MESH = [MEDIAPIPE, Path(__file__).with_name("face_mesh.py")]


def write_video(path: Path, seconds: float, across: int, down: int) -> int:
    """Repeat a clip, or a grid of its head at different moments. Return the number of frames."""
    clip = [frame.image for frame in Video(DATA / "videos/no.mkv")]
    clip += clip[::-1]
    width, height = 640 // across, 480 // down
    top, left = 0, 310 - width // 2
    with video_writer(loop := path.with_stem("loop"), RATE) as write:
        for number in range(LOOP):
            parts = islice(cycle(clip), number, None, 17)
            rows = [
                [[next(parts)[top : top + height, left : left + width]] for _ in range(across)]
                for _ in range(down)
            ]
            write(clip[number] if across * down == 1 else cv2.resize(np.block(rows), (640, 480)))
    copies = round(seconds * RATE / LOOP)
    with av.open(path, "w") as file:
        for copy in range(copies):
            with av.open(loop) as source:
                stream = file.streams[0] if copy else file.add_stream_from_template(source.streams[0])
                for packet in filter(lambda packet: packet.size, source.demux()):
                    packet.pts = packet.dts = packet.dts + round(copy * LOOP / RATE / packet.time_base)
                    packet.stream = stream
                    file.mux(packet)
    return copies * LOOP


def race(model: str, video: Path, seconds: float, rounds: int) -> None:
    print(f"The median of {rounds} rounds. Each pair is ours, then MediaPipe's.\n")
    print("| Faces | Frames | Frames a second | Speed-up | CPU a frame, ms | Faces found a frame |")
    print("|--:|--:|--:|--:|--:|--:|")
    for across, down in (1, 1), (3, 2):
        frames, faces = write_video(video, seconds, across, down), across * down
        commands = [HEADPOSE, "predict", model, video], [*FACE_MESH, video, faces]
        ours, theirs = zip(*([cost(*command) for command in commands] for _ in range(rounds)), strict=True)
        (wall, cpu), (peer_wall, peer_cpu) = (
            np.median([run[:2] for run in runs], 0) / frames for runs in (ours, theirs)
        )
        found = (ours[0].output.count("\n") - 1) / frames, int(theirs[0].output) / frames
        print(
            f"| {faces} | {frames:,} | {1 / wall:.0f}, {1 / peer_wall:.0f} | {peer_wall / wall:.2f}× "
            f"| {1000 * cpu:.2f}, {1000 * peer_cpu:.2f} | {found[0]:.2f}, {found[1]:.2f} |",
            flush=True,
        )


def memory(model: str, video: Path) -> None:
    print("| Minutes | Frames | Seconds | Peak memory |\n|--:|--:|--:|--:|")
    for minutes in 3, 60:
        frames = write_video(video, 60 * minutes, 1, 1)
        run = cost(HEADPOSE, "predict", model, video, "--out", video.with_suffix(".csv"))
        print(f"| {minutes} | {frames:,} | {run.seconds:.0f} | {run.megabytes:.0f} MB |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model")
    parser.add_argument("--hour", action="store_true")
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.hour:
            memory(options.model, Path(scratch, "video.mp4"))
        else:
            race(options.model, Path(scratch, "video.mp4"), options.seconds, options.rounds)
