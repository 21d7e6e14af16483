"""Folders of photos, against an earlier commit: the time from process start, and the faces found.

EARLIER_MODEL is a demo's model folder that was trained at that commit.
Usage: python benchmarks/photos.py MODEL EARLIER_MODEL [--commit c0b9f3a] [--rounds 3]
"""

import argparse
import io
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, ROOT
from processes import HEADPOSE, cost
from scipy.optimize import linear_sum_assignment

from headpose.geometry.crop import BOX
from headpose.inference.framing import centers

SMALLEST = 24  # pixels, of a listed face's shorter side
EARLIER = "import sys; sys.path.insert(0, sys.argv.pop(1)); from headpose.cli import main; sys.exit(main())"


def by_photo(table: pd.DataFrame) -> dict[str, np.ndarray]:
    return {Path(name).name: rows[BOX].to_numpy(float) for name, rows in table.groupby(table.columns[0])}


def matched(wanted: dict[str, np.ndarray], found: dict[str, np.ndarray]) -> np.ndarray:
    """Say which wanted faces have a box of their own within half their size, and within twice as large."""
    hits = []
    for name, boxes in wanted.items():
        others = found.get(name, np.empty((0, 4)))
        sizes, other_sizes = (np.sqrt(each[:, 2:].prod(axis=1)) for each in (boxes, others))
        gaps = np.linalg.norm(centers(boxes)[:, None] - centers(others), axis=2) / sizes[:, None]
        close = (gaps < 0.5) & (np.abs(np.log2(sizes[:, None] / other_sizes)) < 1)
        rows, columns = linear_sum_assignment(close, maximize=True)
        hits += np.isin(range(len(boxes)), rows[close[rows, columns]]).tolist()
    return np.array(hits)


def main(model: str, earlier_model: str, commit: str, rounds: int, scratch: Path) -> None:
    archive = subprocess.check_output(["git", "archive", commit, "src"], cwd=ROOT)
    subprocess.run(["tar", "x"], input=archive, cwd=scratch, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", scratch], check=True)
    commands = (
        [HEADPOSE, "predict", model],
        [sys.executable, "-c", EARLIER, scratch / "src", "predict", earlier_model],
    )
    folders = {
        "Group photos, 20 times": sorted(DATA.glob("photos/*.jpg")) * 20,
        "Masks": sorted(DATA.glob("masks/*.jpg")),
        "Portraits of AFLW2000": sorted(DATA.glob("AFLW2000/*.jpg"))[::6],
        "Warped portraits of 300W-LP": sorted(DATA.glob("300W_LP/*/*.jpg"))[::6],
    }
    print(f"The median of {rounds} rounds. Each pair is today's, then that of {commit}.\n")
    print(
        "| Folder | Photos | Seconds | Speed-up | CPU seconds | Faces | Found only then |\n|---|" + "--:|" * 6
    )
    notes = []
    for title, photos in folders.items():
        (folder := scratch / title).mkdir()
        for number, photo in enumerate(photos):
            shutil.copyfile(photo, folder / ("_" * (number // len(set(photos))) + photo.name))
        runs = list(
            zip(*([cost(*command, folder) for command in commands] for _ in range(rounds)), strict=True)
        )
        (wall, cpu), (old_wall, old_cpu) = (np.median([run[:2] for run in each], 0) for each in runs)
        now, then = (by_photo(pd.read_csv(io.StringIO(each[0].output))) for each in runs)
        counts = [sum(map(len, each.values())) for each in (now, then)]
        print(
            f"| {title} | {len(photos)} | {wall:.1f}, {old_wall:.1f} | {old_wall / wall:.2f}× "
            f"| {cpu:.1f}, {old_cpu:.1f} | {counts[0]}, {counts[1]} | {(~matched(then, now)).sum()} |",
            flush=True,
        )
        if (table := photos[0].with_name("faces.csv")).exists():
            listed = by_photo(pd.read_csv(table))
            large = np.vstack(list(listed.values()))[:, 2:].min(axis=1) >= SMALLEST
            new, old = (matched(listed, each) for each in (now, then))
            false = [
                sum(len(each.get(name, [])) for name in listed) - hits.sum()
                for each, hits in [(now, new), (then, old)]
            ]
            notes.append(
                f"{title}: of {large.sum()} listed faces from {SMALLEST} px, {new[large].mean():.1%} and "
                f"{old[large].mean():.1%} are found. Unlisted: {false[0]} and {false[1]}. "
                f"Listed and found only then: {(old & ~new).sum()}; only today: {(new & ~old).sum()}."
            )
    print("", *notes, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("model")
    parser.add_argument("earlier_model")
    parser.add_argument("--commit", default="c0b9f3a")
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as folder:
        main(**vars(parser.parse_args()), scratch=Path(folder))
