"""The faces and people that a model has been trained on, through every fine-tuning and teacher, as hashes."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

import pandas as pd

from headpose.inference.card import Card
from headpose.storage.files import digest, read_json, write_json
from headpose.study.project import Project

PEOPLE = "people.json"
GROUP = "~"  # starts a subject that stands in for a missing one
# Any dataset may have a subject "1", "s01" or "a". Such a name is one person only within its dataset.
SERIAL = re.compile(rf"\D*\d+|.|{GROUP}.*")


def pseudonym(subject: str) -> str:
    return digest(subject)[:12]


def scope_of(kind: str, project: str, dataset: str) -> str:
    """Return what tells a dataset's subjects from another's of the same names."""
    return digest([project, dataset])[:12] if kind == "csv" else kind


@dataclass(frozen=True)
class Source:
    """The training faces of one dataset."""

    scope: str | None  # None in a model of format 2, which recorded only names
    people: list[str]
    images: list[str] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)  # of subjects that are too many to list
    whole: list[str] = field(default_factory=list)  # in format 2: the scopes of its datasets without subjects

    @classmethod
    def of(cls, scope: str, faces: pd.DataFrame) -> "Source":
        return cls(scope, sorted(map(pseudonym, faces.subject.unique())), sorted(set(faces.digest.str[:16])))

    def knows(self, labels: pd.DataFrame, scope: str) -> pd.Series:
        shown, people = labels.digest.fillna("").str[:16].isin(self.images), set(self.people)
        related = shown.any() or self.scope in (None, scope)
        names = [name for name in labels.subject.unique() if pseudonym(name) in people]
        if scope in self.whole or (self.scope is None and has_blocks_of(labels, people)):
            return labels.split != "test"  # it had no subjects, so any of these may have been trained on
        shown |= labels.subject.str.startswith(tuple(self.prefixes))
        return shown | labels.subject.isin([name for name in names if related or not SERIAL.fullmatch(name)])


def has_blocks_of(labels: pd.DataFrame, people: set[str]) -> bool:
    """In place of subjects, format 2 named runs of files by their first one and the number of rows."""
    rows = zip(labels.split, labels.name, strict=True)
    return any(pseudonym(f"block_{digest([*row, len(labels)])[:8]}") in people for row in rows)


def read_lineage(model: Path, project: Project) -> list[Source]:
    card = Card.load(model)
    stored = read_json(card.verified(model, PEOPLE))
    if isinstance(stored, dict):
        return [Source(**each) for each in stored["sources"]]
    datasets = project.seen_whole().get(card.fingerprint, [])
    return [Source(None, stored, whole=[scope_of("csv", project.identity, name) for name in datasets])]


def joint_lineage(models: Iterable[Path], project: Project) -> list[Source]:
    return [source for model in models for source in read_lineage(model, project)]


def datasets_without_subjects(model: Path, subjects: dict[str, set[str]]) -> list[str]:
    """Return the tables of a model of format 2 in which it knows none of the subjects by name."""
    card, people = Card.load(model), read_json(model / PEOPLE)
    tables = [name for name, about in card.data.items() if about["kind"] == "csv" and card.format == 2]
    return [name for name in tables if not {*map(pseudonym, subjects.get(name, ()))} & {*people}]


def write_lineage(model: Path, sources: Iterable[Source]) -> None:
    unique = {digest(fields): fields for fields in map(asdict, sources)}
    write_json(model / PEOPLE, {"sources": list(unique.values())})


def seen(sources: Iterable[Source], labels: pd.DataFrame, scope: str) -> pd.Series:
    """Say which rows of a label table show a face, or a person, that was trained on."""
    people = {subject for source in sources for subject in labels.subject[source.knows(labels, scope)]}
    return labels.subject.isin(people)
