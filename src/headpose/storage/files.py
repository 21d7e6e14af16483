"""Hashes, and writes that are whole or absent."""

import hashlib
import json
import os
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unicodedata import normalize

if TYPE_CHECKING:
    import pandas as pd


def digest(content: Any) -> str:
    """Return the hash of bytes, or of anything that JSON can hold."""
    data = content if isinstance(content, bytes) else json.dumps(content, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()[:32]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


def md5_of(path: str | Path) -> str:
    """Return the hash by which DVC knows a file."""
    with open(path, "rb") as file:  # noqa: PTH123 (a Path for each of 250,000 files is slow)
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


@contextmanager
def atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomically(path) as partial:
        partial.write_bytes(text.encode())


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    """Write a table in which no text can be taken for a formula by a spreadsheet."""
    text = table.select_dtypes(include=["str", "object"])
    inert = {
        name: text[name].astype("str").str.replace(r"^([=+\-@\t\r])", r"'\1", regex=True) for name in text
    }
    write_text(path, table.assign(**inert).to_csv(index=False, lineterminator="\n"))


def as_stored(path: str) -> str:
    """Return a path with its accents as the disk has them: a Mac writes é as two characters."""
    spellings = [] if path.isascii() else [path, normalize("NFC", path), normalize("NFD", path)]
    return next((each for each in spellings if os.path.lexists(each)), path)


def ancestry(path: str) -> list[str]:
    """Return a/b/c as a, a/b and a/b/c."""
    return list(accumulate(path.split("/"), "{}/{}".format))


def is_within(paths: Iterable[str]) -> Callable[[str], bool]:
    """Return a test of whether a path is one of these, or inside one."""
    prefixes = tuple(f"{path}/" for path in paths)
    return lambda path: f"{path}/".startswith(prefixes)


def walk(root: Path, paths: Iterable[str]) -> list[str]:
    """Return the files that are, or are inside, these paths from the root."""
    found = (each for path in map(root.joinpath, paths) for each in [path, *path.rglob("*")])
    return [each.relative_to(root).as_posix() for each in found if each.is_file()]


def is_visible(path: str, skipped: Collection[str] = ()) -> bool:
    return not any(part[0] == "." or part == "__MACOSX" or part in skipped for part in path.split("/"))


def files_below(root: Path, skipped: Collection[str] = ()) -> list[str]:
    """Return the sorted relative paths of the visible files, following links to each folder once."""
    found, seen = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if is_visible(name, skipped))
        prefix = "".join(f"{part}/" for part in Path(folder).relative_to(root).parts)
        found += [prefix + name for name in names if name[0] != "."]
    return sorted(found)
