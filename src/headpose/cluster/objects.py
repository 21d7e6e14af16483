"""Files stored under their MD5, as a DVC remote stores them, and moved in parallel."""

import hashlib
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from headpose.buckets import THREADS, Bucket
from headpose.errors import HeadposeError
from headpose.files import atomically

Item = TypeVar("Item")
Result = TypeVar("Result")
Hashes = dict[str, str]  # from a path in the project to its MD5


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    with ThreadPoolExecutor(THREADS) as pool:
        return list(pool.map(work, items))


def object_key(md5: str) -> str:
    return f"files/md5/{md5[:2]}/{md5[2:]}"


def md5_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def inside(root: Path, name: str) -> Path:
    """Return the place of a name that came from elsewhere."""
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise HeadposeError(f"{name} is outside the project, where a pod cannot have it. Move it inside.")
    return root / name


def damaged(bucket: Bucket, md5: str, name: str) -> HeadposeError:
    return HeadposeError(
        f"{bucket.location}/{object_key(md5)}, which is {name}, does not match its hash. "
        "Delete that object, then upload it again."
    )


def download(bucket: Bucket, hashes: Hashes, root: Path) -> None:
    def fetch(name: str) -> None:
        with atomically(inside(root, name)) as partial:
            bucket.download(object_key(hashes[name]), partial)
            if md5_of(partial) != hashes[name]:
                raise damaged(bucket, hashes[name], name)

    in_parallel(fetch, hashes)


def upload(bucket: Bucket, files: list[Path], root: Path) -> Hashes:
    def store(path: Path) -> tuple[str, str]:
        if not bucket.has(key := object_key(md5 := md5_of(path))):
            bucket.upload(key, path)
        return path.relative_to(root).as_posix(), md5

    return dict(in_parallel(store, files))


def absent(bucket: Bucket, hashes: Hashes) -> list[str]:
    """Return the paths that the bucket lacks. A listing answers for 1,000 objects at a time."""
    folders = {object_key(md5[:2]) for md5 in hashes.values()}
    present = {key for keys in in_parallel(bucket.keys, folders) for key in keys}
    return [name for name, md5 in hashes.items() if object_key(md5) not in present]
