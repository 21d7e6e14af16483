"""Where pods leave their outputs for one another, under a hash of what each output depends on."""

import json
import os
import uuid
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path

from headpose.buckets import open_bucket
from headpose.cluster import objects
from headpose.errors import HeadposeError

VARIABLE = "HEADPOSE_SHELF"


class Shelf:
    def __init__(self) -> None:
        if not os.environ.get(VARIABLE):
            raise HeadposeError(f"{VARIABLE} is not set. Give it an s3:// URL in the pipeline's ConfigMap.")
        self.bucket = open_bucket(os.environ[VARIABLE])

    def put(self, key: str, root: Path, paths: Iterable[Path]) -> None:
        """Store files and folders. Their list is written last, so an entry is whole or absent."""
        files = [file for path in paths for file in [path, *path.rglob("*")] if file.is_file()]
        self.bucket.write(f"entries/{key}", json.dumps(objects.upload(self.bucket, files, root)).encode())

    def get(self, key: str, root: Path, without: Iterable[str] = ()) -> bool:
        """Restore an entry, but for the files that match a pattern. Return whether there is one."""
        try:
            hashes = json.loads(self.bucket.read(f"entries/{key}"))
        except FileNotFoundError:
            return False
        wanted = {
            name: md5 for name, md5 in hashes.items() if not any(fnmatch(name, each) for each in without)
        }
        objects.download(self.bucket, wanted, root)
        return True

    def put_plan(self, plan: str, content: dict, tasks: Iterable[str]) -> None:
        """Point each task's key at a plan. Any plan with that key says the same about the task."""
        self.bucket.write(f"plans/{plan}", json.dumps(content).encode())
        objects.in_parallel(lambda key: self.bucket.write(f"tasks/{key}", plan.encode()), tasks)

    def get_plan(self, task: str) -> dict:
        return json.loads(self.bucket.read(f"plans/{self.bucket.read(f'tasks/{task}').decode()}"))

    def generation(self) -> str:
        """Return a word that lasts until a job fails, or the shelf is emptied."""
        if not self.bucket.has("generation"):
            self.start_generation()
        return self.bucket.read("generation").decode()

    def start_generation(self) -> None:
        self.bucket.write("generation", uuid.uuid4().hex.encode())
