"""The papers' ablations at a reduced scale, with three seeds: Tables IV and V on P1, and LwPosr's on P2.

Usage: python benchmarks/papers.py NEW_DIR [p1] [p2]
"""

import sys
from pathlib import Path

from common import DATA, biwi_labels, run_study

# The papers' rates and wide crop need the full datasets and 224 px. All variants get these in their place.
SHORT_RUN = {
    "datasets.biwi.cropped": True,
    "grid.seeds": [0, 1, 2],
    "crop_scale": 1.3,
    "crop_lift": 0.05,
    "batch_size": 32,
    "schedule": "one_cycle",
    "weight_decay": 0.05,
    "clip": 1.0,
    "turn": 15,
    "shift": 0.06,
    "zoom": 0.15,
    "color": 0.5,
}
STUDIES = {
    "p1": {
        "grid.variants": ["paper", "l2", "resnet18"],
        "image_size": 64,
        "epochs": 15,
        "backbone_lr": 1e-3,
        "head_lr": 1e-3,
    },
    "p2": {
        "grid.variants": ["lwposr", "lwposr_ortho"],
        "image_size": 48,
        "epochs": 15,
        "backbone_lr": 4e-3,
        "head_lr": 1e-3,
    },
}


def main(folder: str, *protocols: str) -> None:
    labels = biwi_labels()
    biwi = labels[(labels.split == "test") | (labels.index % 3 == 0)]  # neighbouring frames are alike
    data = {"300w_lp": DATA / "300W_LP", "aflw2000": DATA / "AFLW2000", "biwi": biwi}
    for name in protocols or STUDIES:
        run_study(Path(folder, name), "paper", data, SHORT_RUN | STUDIES[name] | {"grid.protocols": [name]})


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 1 and {*sys.argv[2:]} <= {*STUDIES} else sys.exit(__doc__)
