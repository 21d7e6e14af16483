"""A run cache, like DVC's: pods leave their outputs in a bucket, under the key of their work."""

import json
import os
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path
from typing import TypedDict

from headpose.errors import HeadposeError
from headpose.kubeflow import objects
from headpose.stages.table import STAGES
from headpose.stages.work import Graph, Work
from headpose.storage.buckets import Bucket
from headpose.storage.files import is_within

VARIABLE = "HEADPOSE_SHELF"


class Entry(TypedDict):
    run: str  # that made it
    files: objects.Hashes


class RunCache:
    def __init__(self, root: Path, run: str) -> None:
        if not os.environ.get(VARIABLE):
            raise HeadposeError(f"{VARIABLE} is not set. Give it an s3:// URL in the pipeline's ConfigMap.")
        self.bucket, self.root, self.run = Bucket(os.environ[VARIABLE]), root, run

    def put(self, name: str, paths: Iterable[str]) -> None:
        """Store files and folders. Their list is written last, so an entry is whole or absent."""
        entry = Entry(run=self.run, files=objects.upload(self.bucket, paths, self.root))
        self.bucket.write(f"runs/{name}", json.dumps(entry).encode())

    def get(self, name: str) -> Entry | None:
        try:
            return json.loads(self.bucket.read(f"runs/{name}"))
        except FileNotFoundError:
            return None

    def restore(
        self, entries: Iterable[Entry | None], paths: Iterable[str], skips: Iterable[str] = ()
    ) -> None:
        wanted = is_within(paths)
        files = {
            name: md5 for entry in entries if entry for name, md5 in entry["files"].items() if wanted(name)
        }
        kept = {name: md5 for name, md5 in files.items() if not any(fnmatch(name, each) for each in skips)}
        objects.download(self.bucket, kept, self.root)


class Outputs:
    """What the cache holds of one plan's work. Each key follows from the outputs before it."""

    def __init__(self, cache: RunCache, graph: Graph, plan: Entry) -> None:
        self.cache, self.graph = cache, graph
        self.known: dict[Work, Entry | None] = {Work("plan"): plan}

    def name(self, work: Work) -> str | None:
        """Return where its outputs belong, or None while one of its deps is missing."""
        before = [self.of(each) for each in self.graph.writers(work.deps)]
        hashes = {name: md5 for entry in before if entry for name, md5 in entry["files"].items()}
        return f"{work.stage}/{work.key(hashes)}" if all(before) else None

    def of(self, work: Work) -> Entry | None:
        if work not in self.known:
            name = None if STAGES[work.stage].always else self.name(work)
            self.known[work] = self.cache.get(name) if name else None
        return self.known[work]

    def look_up(self, work: Iterable[Work]) -> dict[Work, Entry | None]:
        """Ask for many at once, a stage at a time."""
        work = list(work)
        for stage in STAGES:
            objects.in_parallel(self.of, [each for each in work if each.stage == stage])
        return {each: self.known[each] for each in work}
