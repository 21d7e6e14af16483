"""What it costs to find AFLW2000's faces in the whole photos, against being given their boxes.

Usage: python benchmarks/boxes.py MODEL
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from common import DATA, MEDIAPIPE

import headpose
from headpose.datasets.formats import list_dataset
from headpose.geometry import rotations
from headpose.geometry.crop import face_size
from headpose.geometry.metrics import errors
from headpose.inference.framing import centers
from headpose.storage import images


def found_by_mediapipe(photos: list[str]) -> np.ndarray:
    command = [MEDIAPIPE, Path(__file__).with_name("face_mesh_photos.py")]
    return np.isin(photos, subprocess.check_output(command, input="\n".join(photos), text=True).splitlines())


def main(model: str) -> None:
    estimator, photos, true, given, detected = headpose.load(model), [], [], [], {}
    for sample in list_dataset(DATA / "AFLW2000").samples:
        if max(map(abs, (label := sample.read_label()).angles)) > 99:
            continue
        image, box = images.decode(Path(sample.image).read_bytes()), np.array([label.box])
        for pose in estimator(image, color="rgb"):
            if np.linalg.norm(centers(np.array([pose.box])) - centers(box)) < face_size(box[0]) / 2:
                detected.setdefault(len(true), pose.matrix)
        given.append(estimator(image, color="rgb", boxes=box)[0].matrix)
        true.append(label.angles)
        photos.append(sample.image)

    angles, found, predicted = np.array(true), list(detected), np.array(list(detected.values()))
    maes = {
        name: errors(matrices, rotations.from_euler(angles[found]), angles[found]).mae
        for name, matrices in [("label", np.array(given)[found]), ("found", predicted)]
    }
    for name, mae in maes.items():
        print(f"MAE on the {len(found):,} faces found, from {name} boxes: {mae.mean():.2f}°")
    theirs = found_by_mediapipe(photos)
    shared = maes["found"][theirs[found]]
    print(f"MediaPipe finds {theirs.mean():.1%}. Our MAE on {len(shared):,} of those: {shared.mean():.2f}°")
    for axis in 0, 1:
        correlation = np.corrcoef(rotations.to_euler(predicted)[:, axis], angles[found, axis])[0, 1]
        print(f"Correlation with the true {rotations.AXES[axis]}, from whole photos: {correlation:.3f}")
    covered = pd.Series(np.isin(range(len(angles)), found))
    ranges = pd.cut(np.abs(angles[:, 0]), [0, 30, 60, 99], right=False)
    print(f"Coverage: {covered.mean():.1%}; by |yaw|:", covered.groupby(ranges).mean().round(3).to_dict())


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
