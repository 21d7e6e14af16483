"""The error that a label file reports without a subject column, by how its files are named.

Each protocol tests on its own test part, and on BIWI's test people, whom none of them has.
Usage: python benchmarks/subjects.py NEW_DIR
"""

import sys
from pathlib import Path

import numpy as np
from common import biwi_labels, biwi_training_people, run_study


def main(folder: Path) -> None:
    labels = biwi_training_people()[::4]
    tables = {"subjects": labels, "folders": labels.drop(columns="subject")}
    orders = {"sequence": range(len(labels)), "shuffled": np.random.default_rng(0).permutation(len(labels))}
    for name, numbers in orders.items():
        (images := folder.absolute() / "images" / name).mkdir(parents=True)
        links = [images / f"frame_{number}.jpg" for number in numbers]
        for link, image in zip(links, labels.image, strict=True):
            link.symlink_to(image)
        tables[name] = tables["folders"].assign(image=links)
    changes = {
        "image_size": 64,
        "auto_faces": 20_000,
        "protocols": {name: {"train": [name], "test": [name, "mine"]} for name in tables},
        "grid.protocols": list(tables),
    }
    run_study(
        folder / "study", "own-data", tables | {"mine": biwi_labels().query("split == 'test'")[::4]}, changes
    )


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
