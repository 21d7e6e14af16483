"""All that pods need to know of a project, and how they reach the data that it names."""

import os
from base64 import b64decode, b64encode
from compression import zstd
from pathlib import Path
from typing import Self
from unicodedata import normalize

from pydantic import BaseModel

from headpose.datasets import content, formats
from headpose.datasets.sample import Sample
from headpose.errors import HeadposeError
from headpose.kubeflow import objects
from headpose.stages.plan import LocalFiles
from headpose.storage.buckets import Bucket
from headpose.storage.files import is_within
from headpose.storage.tables import SUFFIXES
from headpose.study.config import Study
from headpose.study.dataset import Dataset
from headpose.study.params import parse_study
from headpose.study.project import Project

HELPERS = ".helpers"  # where a pod has the modules that a plugin found through PYTHONPATH


class Snapshot(BaseModel):
    files: dict[str, str]  # the text of params.yaml, of the user's code, and of the project's small files
    commit: str | None
    home: str | None = None  # the project on this machine, for data that is not fetched from the remote
    remote: str | None = None
    tracked: dict[str, str] = {}  # from a path in params.yaml to its path in the project
    outputs: objects.Hashes = {}  # of `dvc add`

    @property
    def study(self) -> Study:
        return parse_study(self.files["params.yaml"], "params.yaml")

    @property
    def identity(self) -> str:
        return self.files[".project-id"]

    def packed(self) -> str:
        """Return it small, and with nothing that Argo or Kubernetes would take for a placeholder."""
        return b64encode(zstd.compress(self.model_dump_json().encode(), level=19)).decode()

    @classmethod
    def unpacked(cls, text: str) -> Self:
        return cls.model_validate_json(zstd.decompress(b64decode(text)))


class RemoteFiles(LocalFiles):
    """The data and weights of a snapshot, read from the DVC remote without DVC or git."""

    def __init__(self, snapshot: Snapshot, root: Path) -> None:
        super().__init__(Project(Path(snapshot.home or root)))
        self.snapshot, self.root = snapshot, root
        self.files = objects.expand(self.bucket, snapshot.outputs) if snapshot.remote else {}

    @property
    def bucket(self) -> Bucket:
        return Bucket(str(self.snapshot.remote))

    def within(self, path: str) -> list[str]:
        return sorted(filter(is_within([self.snapshot.tracked[path]]), self.files))

    def download(self, names: list[str]) -> None:
        objects.download(self.bucket, {name: self.files[name] for name in names}, self.root)

    def fetch(self, path: str) -> Path:
        if path in self.snapshot.tracked:
            self.download(self.within(path))
            return self.root / self.snapshot.tracked[path]
        if not (found := super().fetch(path)).exists():
            raise HeadposeError(f"{found} is not on this machine. `dvc add` and `dvc push` it, then submit.")
        return found

    def samples(self, dataset: Dataset) -> list[Sample]:
        """List a dataset, of which only the tables need to be fetched."""
        names, place = self.within(str(dataset.path)), self.snapshot.tracked[str(dataset.path)]
        self.download([name for name in names if name == place or name.lower().endswith(SUFFIXES)])
        return formats.list_dataset(
            self.root / place, dataset.columns, [name[len(place) + 1 :] or name for name in names]
        ).samples

    def names_of(self, samples: list[Sample]) -> dict[str, str]:
        stored = {normalize("NFC", name): name for name in self.files}
        names = {file: os.path.relpath(file, self.root) for file in content.files_of(samples)}
        return {file: stored.get(normalize("NFC", name), name) for file, name in names.items()}

    def describe(self, name: str, dataset: Dataset) -> tuple[str, str]:
        if (path := str(dataset.path)) not in self.snapshot.tracked:
            self.fetch(path)
            return super().describe(name, dataset)
        names = self.names_of(samples := self.samples(dataset))
        hashes = {file: self.files[name] for file, name in names.items() if name in self.files}
        return self.snapshot.tracked[path], content.content_hash(samples, hashes)

    def fetch_dataset(self, dataset: Dataset) -> None:
        """Download its labels and the images that they name. The rest stays on the remote."""
        if dataset.path in self.snapshot.tracked:
            self.download(
                [name for name in self.names_of(self.samples(dataset)).values() if name in self.files]
            )
