"""The people whom a model has been trained on, through every fine-tuning and teacher, kept as hashes."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from headpose.errors import HeadposeError
from headpose.storage.files import digest, read_json, write_json

PEOPLE = "people.json"


def pseudonym(subject: str) -> str:
    return digest(subject)[:12]


def read_people(model: Path) -> set[str]:
    return set(read_json(model / PEOPLE))


def write_people(model: Path, subjects: Iterable[str], inherited: set[str]) -> None:
    write_json(model / PEOPLE, sorted(inherited | set(map(pseudonym, subjects))))


def refuse_known_people(models: dict[str, Path], test: Mapping[str, Any]) -> None:
    for key, model in models.items():
        known = read_people(model)
        for dataset, part in test.items():
            if seen := [subject for subject in part["subjects"] if pseudonym(subject) in known]:
                raise HeadposeError(
                    f'the model of `{key}` was trained on "{seen[0]}", who is in the test part of '
                    f"{dataset} ({len(seen)} in all). Test on other people, or use another model. "
                    "If this is another person of the same name, rename the subject."
                )
