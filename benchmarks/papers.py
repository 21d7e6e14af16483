"""The papers' ablations at a reduced scale, with three seeds: Tables IV and V on P1, and LwPosr's on P2.

Usage: python benchmarks/papers.py NEW_DIR
"""

import sys
from pathlib import Path

from common import DATA, run_study

SEEDS = [0, 1, 2]
DATASETS = {
    "300w_lp": DATA / "300W_LP",
    "aflw2000": DATA / "AFLW2000",
    "biwi": DATA / "biwi_faces/labels.csv",
}
# The paper's rates need all of 300W-LP. These are the same for its three variants.
SMALL_SAMPLE = {
    "image_size": 128,
    "epochs": 40,
    "schedule": "one_cycle",
    "backbone_lr": 1e-3,
    "head_lr": 1e-3,
}
SMALL_SAMPLE |= {"weight_decay": 0.05, "clip": 1.0, "turn": 25, "color": 0.8, "blur": 0.3, "erase": 0.4}
STUDIES = {
    "p1": SMALL_SAMPLE
    | {"grid": {"protocols": ["p1"], "variants": ["paper", "l2", "resnet18"], "seeds": SEEDS}},
    "p2": {"epochs": 60, "step_epochs": 20}
    | {"grid": {"protocols": ["p2"], "variants": ["lwposr", "lwposr_ortho"], "seeds": SEEDS}},
}


def main(folder: str) -> None:
    for name, changes in STUDIES.items():
        run_study(Path(folder, name), "paper", DATASETS, changes | {"datasets.biwi.cropped": True})


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 2 else sys.exit(__doc__)
