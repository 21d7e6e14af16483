"""The inputs that once went wrong, real heads that face every way, and the head's distance.

Usage: python benchmarks/hard_cases.py MODEL
"""

import io
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, biwi_labels
from processes import HEADPOSE

import headpose
from headpose.geometry import rotations
from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.inference.arrays import as_rgb
from headpose.inference.estimator import Estimator

BIWI_FOCAL = 517.7  # pixels
NOSES = {"front": [0, 0, -1], "back": [0, 0, 1], "left": [-1, 0, 0], "right": [1, 0, 0]}
POSED = {
    "tight_crop": ["--cropped"],
    "lying_down": ["--main-face"],
    "low_light": [],
    "off_axis": ["--main-face", "--fov=90"],
}


def predict(model: str, case: str, *options: str) -> tuple[pd.DataFrame, subprocess.CompletedProcess]:
    done = subprocess.run(
        [HEADPOSE, "predict", model, DATA / "cases" / case, *options], capture_output=True, text=True
    )
    rows = pd.read_csv(io.StringIO(done.stdout))
    return rows.assign(image=[Path(name).name for name in rows.source]), done


def cases(model: str) -> None:
    for case, options in POSED.items():
        rows, truth = predict(model, case, *options)[0], pd.read_csv(DATA / "cases" / case / "truth.csv")
        largest = rows.sort_values("width").groupby("image").last()
        truth = truth.set_index("image")
        errors = rotations.geodesic(
            *(rotations.from_euler(each.loc[largest.index, AXES]) for each in (largest, truth))
        )
        print(
            f"{case}: {len(rows)} rows, in {len(largest)} of {len(truth)} images. "
            f"Geodesic error: {errors.mean():.1f}° on average, {errors.max():.1f}° at most."
        )
    print("hot_pixel: faces in", predict(model, "hot_pixel")[0].image.tolist())
    rows = predict(model, "crossing")[0].eval("centre = x + width / 2").groupby("track")
    print(
        "crossing:",
        rows.agg({"frame": ["first", "last", "size"], "centre": ["first", "last"]}).round(),
        sep="\n",
    )
    for case in "damaged_frame", "false_break":
        rows, done = predict(model, case)
        said = done.stderr.splitlines()[0].rpartition("/")[2]
        print(f"{case}: {len(rows)} rows, exit {done.returncode}: {said}")
    print("anamorphic:", predict(model, "anamorphic")[0].groupby("image")[AXES].mean().round(1), sep="\n")


def directions(estimator: Estimator) -> None:
    heads = pd.read_csv(DATA / "head_directions/heads.csv")
    poses = estimator.batch(
        [DATA / "head_directions" / name for name in heads.source], boxes=heads[BOX].to_numpy()
    )
    right = [-pose.matrix[:, 2] @ NOSES[way] > 0.5 for (pose,), way in zip(poses, heads.faces, strict=True)]
    by_way = pd.Series(right).groupby(heads.faces).mean().round(2).to_dict()
    print(f"head_directions: {sum(right)} of {len(right)} face their way within 60°: {by_way}")


def distances(estimator: Estimator, faces: pd.DataFrame) -> np.ndarray:
    """The crops keep BIWI's scale but not their place, so each is taken to lie on the camera's axis."""
    depths = []
    for image in (as_rgb(path, None) for path in faces.image):
        fov = math.degrees(2 * math.atan(image.shape[1] / 2 / BIWI_FOCAL))
        depths.append(estimator(image, color="rgb", cropped=True, fov=fov)[0].head_z)
    return np.array(depths)


def with_depths(split: str) -> pd.DataFrame:
    depths = pd.read_csv(DATA / "biwi_faces/depths.csv")
    depths["image"] = [DATA / "biwi_faces" / name for name in depths.image]
    return biwi_labels().merge(depths, on="image").query("split == @split")


def main(model: str) -> None:
    cases(model)
    directions(estimator := headpose.load(model))
    for split, step in ("train", 20), ("test", 1):
        faces = with_depths(split)[::step]
        errors = distances(estimator, faces) - faces.z
        print(
            f"Head distance, {len(faces):,} faces of BIWI's {split} people: {errors.abs().mean():.1f} mm "
            f"mean error. True over estimated: {(faces.z / (faces.z + errors)).median():.3f}."
        )


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
