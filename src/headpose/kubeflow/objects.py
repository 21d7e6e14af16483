"""Files stored under their MD5, as a DVC remote stores them, and moved in parallel."""

import hashlib
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from headpose.errors import HeadposeError
from headpose.storage.buckets import THREADS, Bucket
from headpose.storage.files import atomically, md5_of, walk

Hashes = dict[str, str]  # from a path in the project to its MD5


def in_parallel[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def object_key(md5: str) -> str:
    return f"files/md5/{md5[:2]}/{md5[2:]}"


def inside(root: Path, name: str) -> Path:
    """Return the place of a name that came from elsewhere."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise HeadposeError(f"{name} is outside the project, where a pod cannot have it. Move it inside.")
    return root / name


def verify(bucket: Bucket, name: str, md5: str, found: str) -> None:
    if found != md5.removesuffix(".dir"):
        raise HeadposeError(
            f"{bucket.location}/{object_key(md5)}, which is {name}, does not match its hash. "
            "Delete that object, then upload it again."
        )


def expand(bucket: Bucket, outputs: Hashes) -> Hashes:
    """Return the files in what `dvc add` tracks. A folder's hash names a JSON list of its files."""
    files = {path: md5 for path, md5 in outputs.items() if not md5.endswith(".dir")}
    for path in outputs.keys() - files.keys():
        listing = bucket.read(object_key(outputs[path]))
        verify(bucket, path, outputs[path], hashlib.md5(listing, usedforsecurity=False).hexdigest())
        files |= {f"{path}/{entry['relpath']}": entry["md5"] for entry in json.loads(listing)}
    return files


def absent(bucket: Bucket, hashes: Hashes) -> list[str]:
    """Return the paths that the bucket lacks. `dvc status --cloud` would take a folder's list on trust."""
    starts = list({md5[:2] for md5 in hashes.values()})
    listed = in_parallel(lambda start: bucket.names(object_key(start)), starts)
    present = {start + name for start, names in zip(starts, listed, strict=True) for name in names}
    return [name for name, md5 in hashes.items() if md5 not in present]


def download(bucket: Bucket, hashes: Hashes, root: Path) -> None:
    def fetch(name: str) -> None:
        with atomically(inside(root, name)) as partial:
            bucket.download(object_key(hashes[name]), partial)
            verify(bucket, name, hashes[name], md5_of(partial))

    in_parallel(fetch, [name for name in hashes if not (root / name).exists()])


def upload(bucket: Bucket, paths: Iterable[str], root: Path) -> Hashes:
    def store(name: str) -> tuple[str, str]:
        if not bucket.has(key := object_key(md5 := md5_of(root / name))):
            bucket.upload(key, root / name)
        return name, md5

    return dict(in_parallel(store, walk(root, paths)))
