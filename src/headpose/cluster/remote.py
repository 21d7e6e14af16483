"""Read one version of the data from a DVC remote, without DVC or git."""

import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from headpose.buckets import Bucket
from headpose.cluster import objects
from headpose.cluster.objects import Hashes
from headpose.datasets import formats


def list_files(remote: Bucket, outputs: Hashes) -> Hashes:
    """Return the files in what `dvc add` tracks. A folder's hash names a JSON list of its files."""
    files: Hashes = {}
    for path, md5 in outputs.items():
        if md5.endswith(".dir"):
            listing = remote.read(objects.object_key(md5))
            if f"{hashlib.md5(listing, usedforsecurity=False).hexdigest()}.dir" != md5:
                raise objects.damaged(remote, md5, f"the list of {path}")
            files |= {f"{path}/{entry['relpath']}": entry["md5"] for entry in json.loads(listing)}
        else:
            files[path] = md5
    return files


def fetch(remote: Bucket, outputs: Hashes, path: str, root: Path, with_images: bool = False) -> None:
    """Download a file or a folder, and the images that it names. The rest of the outputs stays there."""
    files = list_files(remote, outputs)
    objects.download(remote, select(files, [path]), root)
    if with_images:
        objects.download(remote, select(files, images_outside(root, path)), root)


def select(files: Hashes, paths: Iterable[str]) -> Hashes:
    wanted = set(paths)
    return {name: md5 for name, md5 in files.items() if wanted.intersection(ancestry(name))}


def ancestry(path: str) -> list[str]:
    """Return a/b/c as a, a/b and a/b/c."""
    parts = PurePosixPath(path).parts
    return ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]


def images_outside(root: Path, dataset: str) -> list[str]:
    """Return the images that a dataset names and does not hold: a relative one by its path from the root."""
    samples = formats.list_dataset(root / dataset).samples
    named = {
        sample.name if Path(sample.name).is_absolute() else os.path.relpath(sample.image, root)
        for sample in samples
    }
    return sorted(name for name in named if not name.startswith(f"{dataset}/"))
