"""Train, validation and test parts, with no person or image on two sides."""

import logging
from collections.abc import Iterable

import pandas as pd

from headpose.datasets.lineage import GROUP
from headpose.datasets.parts import Part, kept, select
from headpose.datasets.sample import NO_FACE, UNREADABLE
from headpose.errors import HeadposeError
from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.storage.files import digest
from headpose.study.config import Protocol

TEST_SHARE, VALIDATION_SHARE = 0.2, 0.08
FEWEST_PEOPLE = 2  # on a held-out side, where that is no more than a third

Tables = dict[str, pd.DataFrame]

log = logging.getLogger(__name__)


def split_protocol(protocol: Protocol, tables: Tables) -> dict[str, dict[str, Part]]:
    """Return the parts of each side. The column `seen` marks the people whom a starting model knows."""
    test = {name: test_rows(tables[name], name in protocol.train) for name in protocol.test}
    for name, rows in test.items():
        if known := sorted(set(kept(rows).subject[rows.seen])):
            raise HeadposeError(
                f'The model of `init_from` or `teacher` was trained on "{known[0]}", who is in the '
                f"test part of {name} ({len(known)} in all). Test on other people, or use another model. "
                "If this is another person of the same name, rename the subject."
            )
    train, validation = {}, {}
    for name in protocol.train:
        rest = trainable_rows(tables[name]).drop(test[name].index if name in test else [], errors="ignore")
        validation[name] = validation_rows(rest)
        train[name] = rest.drop(validation[name].index)
        if validation[name].seen.any():
            raise HeadposeError(
                f"The model of `init_from` or `teacher` was trained on everyone who could validate {name}. "
                "Add other people, or use another model."
            )
    check_no_shared_subject(train, validation, "train", "validation")
    for side, rows in ("train", train), ("validation", validation):
        check_no_shared_subject(rows, test, side, "test")

    tested = images_in(test.values())
    barred = {"train": tested | images_in(validation.values()), "validation": tested, "test": set()}
    sides = {"train": train, "validation": validation, "test": test}
    return {
        side: {name: describe(name, side, rows, barred[side]) for name, rows in parts.items()}
        for side, parts in sides.items()
    }


def extra_part(name: str, tables: Tables, sides: dict[str, dict[str, Part]]) -> Part:
    """Return what a variant's `extra_data` adds to training."""
    extra = trainable_rows(tables[name])
    for side in "validation", "test":
        held_out = {each: select(tables[each], part) for each, part in sides[side].items()}
        check_no_shared_subject({name: extra}, held_out, "train", side)
        if shared := images_in([extra]) & images_in(held_out.values()):
            raise HeadposeError(
                f"extra_data: {name} holds {len(shared):,} images of the {side} part. Remove them."
            )
    return describe(name, "train", extra, set())


def trainable_rows(labels: pd.DataFrame) -> pd.DataFrame:
    return labels[labels.split != "test"]


def test_rows(labels: pd.DataFrame, also_trained_on: bool) -> pd.DataFrame:
    if (declared := labels.split == "test").any():
        return labels[declared]
    if not also_trained_on:
        return labels
    if labels.held_out.any():
        return labels[labels.held_out]
    return by_hash(labels[labels.split != "validation"], "test", TEST_SHARE)


def validation_rows(labels: pd.DataFrame) -> pd.DataFrame:
    declared = labels[labels.split == "validation"]
    if declared.empty:
        return by_hash(labels, "validation", VALIDATION_SHARE)
    return declared if declared.seen.all() else declared[~declared.seen]


def by_hash(labels: pd.DataFrame, side: str, share: float) -> pd.DataFrame:
    """Return the subjects whose name hashes below the share, so that new labels move no one.

    Among few subjects, chance may pick too few, or far too many. Then the lowest hashes decide.
    Those whom a starting model has seen stay in training.
    """
    draws = {name: int(digest([side, name])[:8], 16) / 16**8 for name in kept(labels).subject.unique()}
    count = min(max(sum(draw < share for draw in draws.values()), FEWEST_PEOPLE), max(len(draws) // 3, 1))
    ranked, seen = sorted(draws, key=draws.__getitem__), set(labels.subject[labels.seen])
    unseen = [name for name in ranked if name not in seen]
    spare = len(unseen) // 2 if side == "test" else len(unseen)  # validation needs some too
    least = max(min(count, FEWEST_PEOPLE, spare), 1)
    chosen = unseen[: max(len({*ranked[:count]} - seen), least)] or ranked[:1]
    return labels[labels.subject.isin(chosen)]


def images_in(tables: Iterable[pd.DataFrame]) -> set[str]:
    return {image for labels in tables for image in kept(labels).digest}


def check_no_shared_subject(first: Tables, second: Tables, first_side: str, second_side: str) -> None:
    for name, rows in first.items():
        for other, other_rows in second.items():
            both = set(kept(rows).subject) & set(kept(other_rows).subject)
            if shared := {
                each for each in both if not each.startswith(GROUP)
            }:  # groups are their dataset's own
                raise HeadposeError(
                    f'Subject "{min(shared)}" is in the {first_side} part of {name} and the {second_side} '
                    f"part of {other} ({len(shared)} in all). Put each person on one side, and give "
                    "different people different names."
                )


def describe(name: str, side: str, rows: pd.DataFrame, barred: set[str]) -> Part:
    without = sorted(images_in([rows]) & barred)
    faces = kept(rows)[lambda table: ~table.digest.isin(without)]
    if without:
        log.warning(
            f"{name}: {len(without):,} images of the {side} part are also held out. Leaving them out."
        )
    if len(faces) < (2 if side == "train" else 1):
        raise HeadposeError(
            f"{name} leaves too few faces for the {side} part. A person goes to one side only, so train, "
            "validation and test each need people of their own. Add more, or change the protocol."
        )
    return Part(
        hash=content_hash(faces),
        faces=len(faces),
        missed=int(rows.dropped.isin([NO_FACE, UNREADABLE]).sum()) if side == "test" else 0,
        subjects=sorted(faces.subject.unique()),
        splits=sorted(faces.split.unique()),
        without=without,
    )


def content_hash(faces: pd.DataFrame) -> str:
    return digest(faces[["name", "subject", "digest", *AXES, *BOX]].to_csv(index=False).encode())
