"""What each ingredient of `small` is worth, in short runs on development data. No test set is read.

Usage: python benchmarks/ingredients.py NEW_DIR [TEACHER]
With a teacher, a model folder, it measures that alone.
"""

import sys
from pathlib import Path

from common import DATA, biwi_training_people, run_study

VARIANTS: dict[str, dict] = {
    "small": {},
    "wide_crop": {"crop_scale": 1.5, "crop_lift": 0.1},
    "no_muon": {"optimizer": "adam", "auto_faces": 40_000},  # its steps are quicker, so it gets more
    "no_renders": {"extra_data": []},
    "no_turns": {"turn": 0},
    "clean_pixels": {"color": 0, "blur": 0, "erase": 0},
    "mirror_average": {"mirror_average": True},
    # As in `own-data`, where few people are seen many times
    "no_renders_no_turns": {"extra_data": [], "turn": 0, "baseline": "no_renders"},
    "no_renders_clean_pixels": {
        "extra_data": [],
        "color": 0,
        "blur": 0,
        "erase": 0,
        "baseline": "no_renders",
    },
}


def main(folder: str, teacher: str | None = None) -> None:
    training_people = biwi_training_people()
    variants, tested = VARIANTS, ["300w_lp", "biwi"]
    if teacher:  # which has seen the 300W-LP people that would be held out
        variants, tested = {"small": {}, "student": {"teacher": str(Path(teacher).absolute())}}, ["biwi"]
    changes = {
        "image_size": 64,
        "auto_faces": 32_000,
        "datasets.heads.render.count": 12_000,
        "protocols.dev": {"train": ["300w_lp"], "test": tested},
        "variants": variants,
        "grid": {"protocols": ["dev"], "variants": list(variants), "seeds": [0, 1]},
    }
    run_study(Path(folder), "best", {"300w_lp": DATA / "300W_LP", "biwi": training_people[::8]}, changes)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
