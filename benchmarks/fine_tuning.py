"""The study `own-data` with its defaults: the champion's error, and the time, for a number of labels.

Labels are drawn from the training people of `biwi_faces`, and its test people are scored.
Usage: python benchmarks/fine_tuning.py NEW_DIR COUNT... [--draws 3]
"""

import argparse
import json
import subprocess
import time
from pathlib import Path

import pandas as pd
from common import DATA, biwi_training_people

TEST = DATA / "biwi_faces/labels.csv"


def headpose(*arguments: object, cwd: Path | None = None) -> str:
    return subprocess.check_output(["headpose", *map(str, arguments)], cwd=cwd, text=True)


def mae(model: str, project: Path | None = None) -> float:
    return json.loads(headpose("score", model, TEST, "--cropped", cwd=project))["mae"]


def fine_tune(project: Path, labels: pd.DataFrame) -> tuple[float, float]:
    """Return the champion's MAE, and the seconds of `dvc repro`."""
    labels.to_csv(path := project.with_suffix(".csv"), index=False)
    headpose("init", project, "--study=own-data", f"--data=mine={path}", "--set=datasets.mine.cropped=true")
    start = time.perf_counter()
    subprocess.run(["dvc", "repro"], cwd=project, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    return mae("models:/headpose-mine@champion", project), seconds


def main(folder: Path, counts: list[int], draws: int) -> None:
    folder.mkdir(parents=True)
    print(f"| Labels | MAE of each draw | Seconds |\n|--:|--:|--:|\n| 0 | {mae('builtin'):.2f} | |")
    for count in counts:
        samples = (biwi_training_people().sample(count, random_state=draw) for draw in range(draws))
        runs = [fine_tune(folder / f"{count}_{draw}", labels) for draw, labels in enumerate(samples)]
        errors, seconds = zip(*runs, strict=True)
        print(
            f"| {count:,} | {', '.join(f'{each:.2f}' for each in errors)} | {max(seconds):.0f} |", flush=True
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("folder", type=lambda text: Path(text).absolute())
    parser.add_argument("counts", type=int, nargs="+")
    parser.add_argument("--draws", type=int, default=3)
    main(**vars(parser.parse_args()))
