"""The rows of a label table that are on one side of a split."""

from typing import TypedDict

import pandas as pd


class Part(TypedDict):
    """One dataset's share of one side. Its hash covers these rows alone, so no other row retrains."""

    hash: str
    faces: int
    missed: int  # test images that are unreadable, or have no face found
    subjects: list[str]
    splits: list[str]  # the values of the split column
    without: list[str]  # images that are also on a held-out side


def kept(labels: pd.DataFrame) -> pd.DataFrame:
    return labels[labels.dropped == ""]


def select(labels: pd.DataFrame, part: Part) -> pd.DataFrame:
    """Return the rows of the label table that a part describes."""
    faces = kept(labels)
    inside = faces.subject.isin(part["subjects"]) & faces.split.isin(part["splits"])
    return faces[inside & ~faces.digest.isin(part["without"])]
