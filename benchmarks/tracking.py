"""How the tracker copes with crossings, occlusions, exits, arrivals and full turns.

The heads are those of 300W-LP of which MTCNN is sure, the rooms are parts of the group photos without a face,
and the turns are rendered.
Usage: python benchmarks/tracking.py MODEL
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import films
import numpy as np
import pandas as pd
from common import DATA
from films import RATE, Head

import headpose
from headpose.datasets.formats import list_dataset
from headpose.geometry import rotations
from headpose.inference.estimator import Estimator
from headpose.rendering.scene import render_pose
from headpose.storage import images

TAKES, TURNS = 12, 6
STEP = 4.0  # degrees a frame: a turn in three seconds


def read(path: str | Path) -> np.ndarray:
    return images.decode(Path(path).read_bytes())


def real_heads(random: np.random.Generator) -> Iterator[Head]:
    samples = list_dataset(DATA / "300W_LP").samples
    for index in random.permutation(len(samples)):
        if abs((label := samples[index].read_label()).angles[0]) < 50:
            yield Head.of(read(samples[index].image), label.box, random.integers(52, 76))


def rooms() -> Iterator[np.ndarray]:
    """Yield what lies below the faces of each photo: shirts, hands and furniture."""
    listed = pd.read_csv(DATA / "photos/faces.csv").eval("chin = y + 1.3 * height")
    for name, chin in listed.groupby("image").chin.max().items():
        if len(below := read(DATA / "photos" / name)[round(chin) :]) > 100:
            yield below[:, : 2 * len(below)]


def scenes(estimator: Estimator) -> Iterator[tuple[str, float]]:
    """Yield what is measured and its figure, for each take."""
    random, places = np.random.default_rng(0), list(rooms())
    heads = (
        head
        for head in real_heads(random)
        if len(estimator.detector.detect([head.image], 40, least=0.99)[0].boxes)
    )

    def follow(film: films.Film) -> list[dict[str, int]]:
        return films.numbers(estimator.tracker(), film)

    def kept(frames: list[dict[str, int]], *names: str) -> bool:
        return all(name in frames[8] and frames[8][name] == frames[-1].get(name) for name in names)

    for take in range(TAKES):
        room, first, second = places[take % len(places)], next(heads), next(heads)
        thing = Head(
            cv2.resize(places[(take + 1) % len(places)], (170, 170)), np.ones((170, 170, 1), np.float32)
        )
        for seconds, stands in (2, False), (5, False), (3, True):
            frames = follow(films.crossing(room, first, second, seconds, stands))
            yield "Crossings after which both have their numbers", kept(frames, "front", "back")
        for walks in False, True:
            frames = follow(films.passing_thing(room, first, thing, walks))
            yield "Occlusions after which the head has its number", kept(frames, "head")
            yield "Seconds of ghosts in an occlusion", sum("ghost" in each for each in frames) / RATE
        exits = [films.leaving(room, first, how) for how in ("cut", "fade", "walk")]
        for film in *exits, films.passing_thing(room, second, thing, stays=False):
            yield (
                "Seconds of ghosts after a head has gone",
                sum("ghost" in each for each in follow(film)) / RATE,
            )
        for name, host in ("alone", None), ("beside another", second):
            frames = follow(films.arriving(room, first, arrival := int(random.integers(10, 40)), host))
            found = [number for number, each in enumerate(frames) if "guest" in each]
            yield f"Seconds until a new face is found, {name}", (min(found, default=np.inf) - arrival) / RATE


def turns(estimator: Estimator) -> Iterator[tuple[str, float]]:
    def portrait(person: int, yaw: float) -> np.ndarray:
        return cv2.copyMakeBorder(render_pose(99, person, [yaw, 0, 0]).image, *[40] * 4, cv2.BORDER_REPLICATE)

    for person in range(TURNS):
        pictures, yaws = zip(*films.turning(partial(portrait, person), STEP), strict=True)
        frames = films.watch(estimator.tracker(), pictures)[5:]
        yield (
            "Full turns with one track in every frame",
            all([pose.track for pose in each] == [0] for each in frames),
        )
        errors = [
            rotations.geodesic(poses[0].matrix, rotations.from_euler([yaw, 0, 0]))
            for poses, yaw in zip(frames, yaws[5:], strict=True)
            if poses
        ]
        yield "A turn's mean error, in degrees", np.mean(errors)
        yield "A turn's largest error, in degrees", max(errors, default=np.nan)


def main(model: str) -> None:
    estimator, figures = headpose.load(model), defaultdict(list)
    for name, figure in *scenes(estimator), *turns(estimator):
        figures[name].append(float(figure))
    print("| | Takes | Mean | Least | Most |\n|---|--:|--:|--:|--:|")
    for name, values in figures.items():
        print(f"| {name} | {len(values)} | {np.mean(values):.2f} | {min(values):.2f} | {max(values):.2f} |")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
