"""A short sweep to choose each learning rate of the study `ablation`. It looks at validation faces alone.

Usage: python benchmarks/ablation_rates.py NEW_DIR
"""

import sys
from pathlib import Path

import pandas as pd
from common import run_study

SWEEP = {"epochs": 3, "grid.seeds": [0], "grid.sweep": {"backbone_lr+head_lr": [5e-4, 1e-3, 2e-3, 4e-3]}}


def validation_errors(project: Path) -> pd.DataFrame:
    """Return a row for each protocol and variant, and a column for each rate."""
    errors = {}
    for history in project.glob("runs/*/history.csv"):
        protocol, variant, swept, _ = history.parent.name.split("-")
        errors[variant, protocol, float(swept.partition("=")[2])] = pd.read_csv(history).val_geodesic.min()
    return pd.Series(errors).sort_index().unstack()


def main(folder: str) -> None:
    run_study(Path(folder), "ablation", {}, SWEEP)
    errors = validation_errors(Path(folder))
    print(errors.round(2), errors.groupby(level=0).prod(min_count=2).idxmin(axis=1), sep="\n\n")


if __name__ == "__main__":
    main(sys.argv[1]) if len(sys.argv) == 2 else sys.exit(__doc__)
