"""A dataset's hash: that of its images and labels, wherever they are."""

import json
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import batched
from os import stat
from pathlib import Path
from time import time_ns

from headpose.datasets.sample import Sample
from headpose.storage.files import digest, md5_of, read_json, write_text

SETTLED = 2 * 10**9  # ns; a file newer than this could change again without its time changing


def files_of(samples: Iterable[Sample]) -> set[str]:
    return {file for sample in samples for file in (sample.image, sample.label_file)}


def content_hash(samples: Iterable[Sample], hashes: Mapping[str, str]) -> str:
    """A file with no hash is unreadable, which prepare will say."""
    return digest([(each.name, hashes.get(each.image), hashes.get(each.label_file)) for each in samples])


def hash_files(paths: Iterable[str], memo: Path) -> dict[str, str]:
    """Return each file's MD5. Only a file whose size or time differs from the memo's is read."""
    remembered: dict[str, str] = {}
    with suppress(OSError, ValueError):
        remembered = read_json(memo)
    stamps = {path: stamp(path) for path in paths}
    hashes = {path: remembered[key] for path, key in stamps.items() if key in remembered}
    if stale := [path for path in stamps if path not in hashes]:
        with ThreadPoolExecutor() as pool:
            for chunk in pool.map(read_hashes, batched(stale, 1000)):
                hashes |= chunk
        write_text(memo, json.dumps({stamps[path]: md5 for path, md5 in hashes.items() if stamps[path]}))
    return hashes


def stamp(path: str) -> str:
    """Return what identifies a file's content without reading it, or "" where nothing does."""
    with suppress(OSError, ValueError):
        status = stat(path)  # noqa: PTH116 (a Path for each of 250,000 files is slow)
        if time_ns() - status.st_ctime_ns >= SETTLED:
            return f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    return ""


def read_hashes(paths: Iterable[str]) -> dict[str, str]:
    hashes = {}
    for path in paths:
        with suppress(OSError, ValueError):
            hashes[path] = md5_of(path)
    return hashes
