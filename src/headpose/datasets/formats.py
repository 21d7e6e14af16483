"""Recognise a dataset from what is at its path."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from headpose.datasets import biwi, face_alignment, label_table
from headpose.datasets.sample import Listing
from headpose.errors import HeadposeError
from headpose.storage.files import files_below, is_visible
from headpose.storage.tables import SUFFIXES

# What the archives hold beside the images
SKIPPED_FOLDERS = {"landmarks", "Code", "db_annotations", "head_pose_masks"}


class Published(NamedTuple):
    title: str
    faces: int  # in the whole download
    download: str


FACE_ALIGNMENT_PAGE = "http://www.cbsr.ia.ac.cn/users/xiangyuzhu/projects/3DDFA/main.htm"
PUBLISHED = {
    "300w_lp": Published("300W-LP", 122_450, f"300W-LP.zip from {FACE_ALIGNMENT_PAGE}"),
    "aflw2000": Published("AFLW2000", 2_000, f"AFLW2000-3D.zip from {FACE_ALIGNMENT_PAGE}"),
    "biwi": Published(
        "BIWI", 15_678, "it from https://www.kaggle.com/datasets/kmader/biwi-kinect-head-pose-database"
    ),
}
LICENCES = dict.fromkeys(PUBLISHED, "non-commercial research only") | {
    "rendered": "CC0 (rendered from the MakeHuman mesh)",
    "csv": "not stated",
}


def refuse_missing(paths: dict[str, Path]) -> None:
    """Say where to get each dataset that is absent, and where to put it."""
    lines = []
    for name, path in paths.items():
        if not path.exists():
            known = PUBLISHED.get(name)
            remedy = f"Download {known.download} and unpack it there" if known else "Put it there"
            lines.append(
                f"Dataset {name} is not at {path}. {remedy}, or set datasets.{name}.path in params.yaml."
            )
    if lines:
        raise HeadposeError("\n".join(lines))


def list_dataset(
    path: Path, columns: Mapping[str, str] | None = None, files: list[str] | None = None
) -> Listing:
    """`files` lists a folder of which only the tables are on this machine."""
    if not (files or path.exists()):
        raise HeadposeError(f"{path} does not exist. Give a 300W-LP, AFLW2000 or BIWI folder, or a CSV.")
    if path.is_file():
        return label_table.list_samples(path, columns or {})
    files = (
        [name for name in files if is_visible(name, SKIPPED_FOLDERS)]
        if files
        else files_below(path, SKIPPED_FOLDERS)
    )
    if any(name.endswith(biwi.POSE) for name in files):
        return biwi.list_samples(str(path), files)
    if any(name.lower().endswith(".mat") for name in files):
        return face_alignment.list_samples(str(path), files)
    if len(tables := [name for name in files if name.lower().endswith(SUFFIXES)]) == 1:
        return label_table.list_samples(path / tables[0], columns or {})
    raise HeadposeError(
        f"{path} is not a dataset. Expected .jpg and .mat files (300W-LP, AFLW2000), _rgb.png and "
        "_pose.txt files (BIWI), or the path of one CSV with image, yaw, pitch and roll."
    )
