"""Hashes of what a result depends on: files, and the code of a stage."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from os import stat
from pathlib import Path
from time import time_ns

from joblib import Parallel, delayed

from headpose.files import digest, file_digest, read_json, write_text

PACKAGE = Path(__file__).parent
IMPORT = re.compile(r"^\s*from (headpose[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
SETTLED = 2 * 10**9  # ns; a file newer than this could change again without its time changing
CHUNK = 1000


def hash_files(paths: Iterable[str], memo: Path) -> dict[str, str]:
    """Return each file's hash. Only a file whose size or time differs from the memo's is read."""
    remembered: dict[str, str] = {}
    with suppress(OSError, ValueError):
        remembered = read_json(memo)
    stamps = {path: stamp(path) for path in paths}
    stale = [path for path, key in stamps.items() if key not in remembered]
    chunks = (stale[start : start + CHUNK] for start in range(0, len(stale), CHUNK))
    fresh: dict[str, str] = {}
    for hashes in Parallel(-1, prefer="threads")(map(delayed(read_hashes), chunks)):
        fresh |= hashes
    hashes = {path: fresh.get(path) or remembered[key] for path, key in stamps.items()}
    if stale:
        write_text(memo, json.dumps({key: hashes[path] for path, key in stamps.items() if key}))
    return hashes


def stamp(path: str) -> str:
    """Return what identifies a file's content without reading it, or "" where nothing does."""
    try:
        status = stat(path)  # noqa: PTH116 (a Path for each of 250,000 files is slow)
    except (OSError, ValueError):
        return ""
    if time_ns() - status.st_ctime_ns < SETTLED:
        return ""
    return f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def read_hashes(paths: list[str]) -> dict[str, str]:
    hashes = dict.fromkeys(paths, "unreadable")  # prepare names and counts these
    for path in paths:
        with suppress(OSError, ValueError):
            hashes[path] = file_digest(path)
    return hashes


def code_hash(module: str, without: tuple[str, ...] = ()) -> str:
    """Return the hash of a module and all of this package that it imports, templates included."""
    found: dict[str, str] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        if name not in found and not name.startswith(without) and (module_file := read_module(name)):
            found[name], imports = module_file
            pending += imports
    return digest(found)


@cache
def read_module(name: str) -> tuple[str, list[str]] | None:
    """Return a module's hash, and the names that it imports from the package, some of which are modules."""
    stem = PACKAGE.parent.joinpath(*name.split("."))
    path = stem / "__init__.py" if stem.is_dir() else stem.with_suffix(".py")
    if stem == PACKAGE or not path.is_file():  # the top level holds only the prediction API
        return None
    source = path.read_text(encoding="utf-8")
    templates = [each.read_text(encoding="utf-8") for each in sorted(path.parent.glob("templates/*"))]
    imports = [name.rpartition(".")[0]]
    for origin, names in IMPORT.findall(source):
        imports += [origin, *(f"{origin}.{each}" for each in re.findall(r"\w+", names))]
    return digest([source, templates]), imports
