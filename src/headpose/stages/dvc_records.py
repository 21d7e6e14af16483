"""What DVC has recorded, read from its files. Its own code takes seconds for that, and takes its lock."""

import hashlib
import json
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from dvc.config import Config

from headpose.stages.work import Work
from headpose.storage.files import md5_of, walk
from headpose.study.project import Project

MOST_HASHED = 2**18  # bytes; a larger output is known by its size

Entry = dict[str, Any]  # of dvc.lock or the run cache


def parse(text: bytes) -> Entry:
    return yaml.load(text, yaml.CBaseLoader) or {}


def hashes_of(entry: Entry, side: str) -> dict[str, str]:
    return {each["path"]: each.get("md5") for each in entry.get(side, [])}


def hash_at(root: Path, path: str) -> str | None:
    """Return the hash by which DVC knows a file or a folder."""
    if not (place := root / path).is_dir():
        return md5_of(place) if place.exists() else None
    listing = [{"md5": md5_of(place / name), "relpath": name} for name in sorted(walk(place, ["."]))]
    return f"{hashlib.md5(json.dumps(listing).encode(), usedforsecurity=False).hexdigest()}.dir"


class Records:
    def __init__(self, project: Project) -> None:
        self.root = project.root
        self.stages = parse(project.lock.read_bytes()).get("stages", {}) if project.lock.exists() else {}
        self.cache = Path(Config(str(self.root / ".dvc"))["cache"].get("dir") or self.root / ".dvc" / "cache")

    def locked(self, work: Work) -> Entry | None:
        return self.stages.get("@".join(filter(None, work)))

    @cached_property
    def run_cache(self) -> dict[str, list[bytes]]:
        """Its entries' texts, the latest first, by each hash in them."""
        found = defaultdict(list)
        for path in sorted(self.cache.glob("runs/*/*/[!.]*"), key=lambda each: -each.stat().st_mtime):
            for md5 in re.findall(rb"[0-9a-f]{32}", text := path.read_bytes()):
                found[md5.decode()].append(text)
        return found

    def result(self, work: Work, deps: dict[str, str]) -> Entry | None:
        """Return the outputs that these inputs gave, if DVC has them."""

        def fits(entry: Entry) -> bool:
            outs = hashes_of(entry, "outs")
            return hashes_of(entry, "deps") == deps and {*outs} == {*work.outs} and self.holds(outs)

        if (entry := self.locked(work)) and fits(entry):
            return entry
        named = (text for text in self.run_cache.get(deps[work.deps[0]], []) if work.name.encode() in text)
        return next(filter(fits, map(parse, named)), None)

    def holds(self, hashes: dict[str, str]) -> bool:
        return all((self.cache / "files" / "md5" / md5[:2] / md5[2:]).exists() for md5 in hashes.values())

    def is_in_place(self, item: Entry) -> bool:
        """Say whether a dependency or an output is in the project as it was recorded."""
        size = sum((self.root / name).stat().st_size for name in walk(self.root, [item["path"]]))
        same_size = str(size) == item.get("size")
        return same_size and (size > MOST_HASHED or hash_at(self.root, item["path"]) == item.get("md5"))
