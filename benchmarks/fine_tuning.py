"""Error against the number of labels, from ImageNet weights and from a starting model, with the defaults.

Usage: python benchmarks/fine_tuning.py MODEL_FOLDER NEW_DIR COUNT...
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from common import DATA


def main(model: str, folder: str, *counts: str) -> None:
    (data := Path(folder).absolute() / "data").mkdir(parents=True)
    labels = pd.read_csv(DATA / "biwi_faces/labels.csv")
    labels["image"] = [DATA / "biwi_faces" / name for name in labels.image]
    train, names = labels[labels.split == "train"], [f"labels_{count}" for count in counts]
    labels[labels.split == "test"].to_csv(data / "mine.csv", index=False)
    options = [f"--data=mine={data / 'mine.csv'}", f"--set=grid.protocols={names}"]
    for name, count in zip(names, counts, strict=True):
        train.sample(int(count), random_state=0).to_csv(data / f"{name}.csv", index=False)
        options += [
            f"--data={name}={data / name}.csv",
            f"--set=protocols.{name}={{train: [{name}], test: [mine]}}",
        ]
    options += [f"--set=variants.tuned.init_from={model}", "--set=grid.variants=[small, tuned]"]
    subprocess.run(["headpose", "init", folder, "--study=own-data", *options], check=True)
    subprocess.run(["dvc", "repro"], cwd=folder, check=True, stdout=sys.stderr)
    print(Path(folder, "reports/tables.md").read_text())


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
