"""Error against the number of labels, from ImageNet weights and from a starting model, with the defaults.

Usage: python benchmarks/fine_tuning.py MODEL_FOLDER NEW_DIR COUNT...
"""

import sys
from pathlib import Path

from common import biwi_labels, run_study


def main(model: str, folder: str, *counts: str) -> None:
    labels = biwi_labels()
    train = labels[labels.split == "train"]
    samples = {f"labels_{count}": train.sample(int(count), random_state=0) for count in counts}
    changes = {f"protocols.{name}": {"train": [name], "test": ["mine"]} for name in samples} | {
        "variants.tuned.init_from": str(Path(model).absolute()),
        "grid": {"protocols": list(samples), "variants": ["small", "tuned"], "seeds": [0]},
    }
    run_study(Path(folder), "own-data", {"mine": labels[labels.split == "test"], **samples}, changes)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
