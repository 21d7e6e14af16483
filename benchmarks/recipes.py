"""How soon our recipe reaches the validation error that the paper's ends with, on one network and dataset.

Usage: python benchmarks/recipes.py NEW_DIR
"""

import sys
from pathlib import Path

import pandas as pd
from common import biwi_training_people, run_study

from headpose.study.settings import Settings

NETWORK = {"backbone", "image_size"}


def main(folder: Path) -> None:
    variants = {"paper": Settings().model_dump(exclude=NETWORK), "ours": {"epochs": 2}}
    changes = {"image_size": 64, "variants": variants, "grid.variants": list(variants)}
    training_people = biwi_training_people()
    run_study(folder, "own-data", {"mine": training_people[::2]}, changes)
    print("| Recipe | Epochs | Seconds | Final validation error |\n|---|--:|--:|--:|")
    for name in variants:
        last = pd.read_csv(folder / f"runs/mine-{name}-0/history.csv").iloc[-1]
        print(f"| {name} | {last.epoch:.0f} | {last.seconds:.0f} | {last.val_geodesic:.2f}° |")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
