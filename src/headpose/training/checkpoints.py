"""The last two checkpoints of a run, in a folder or on S3."""

import io
import logging
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any

import torch

from headpose.storage.buckets import Bucket
from headpose.study.project import Project

log = logging.getLogger(__name__)


def checkpoint_location(project: Project, key: str) -> str:
    root = os.environ.get("HEADPOSE_CHECKPOINTS") or str(project.cache / "checkpoints")
    return f"{root.rstrip('/')}/{key}"


class Checkpoints:
    def __init__(self, location: str | Path) -> None:
        self.bucket = Bucket(location)

    def newest_first(self) -> list[str]:
        return self.bucket.names()[::-1]

    def save(self, step: int, state: dict[str, Any]) -> None:
        """A full disk or a lost connection does not end the training."""
        torch.save(state, buffer := io.BytesIO())
        try:
            self.bucket.write(f"step-{step:010}.pt", buffer.getvalue())
            for old in self.newest_first()[2:]:
                self.bucket.delete(old)
        except OSError as error:
            log.warning(f"No checkpoint at step {step:,}: {error}")

    def load(self) -> dict[str, Any] | None:
        for name in self.newest_first():
            if state := decode(self.bucket.read(name)):
                return state
            log.warning(f"{name} is damaged. Going back to the checkpoint before it.")
            self.bucket.delete(name)
        return None

    def clear(self) -> None:
        if self.bucket.local:  # with whatever a killed write left
            shutil.rmtree(self.bucket.location, ignore_errors=True)
        for name in self.newest_first():
            self.bucket.delete(name)


def decode(data: bytes) -> dict[str, Any] | None:
    """Return a checkpoint's state, or None if it is damaged. torch itself ignores the file's checksums."""
    try:
        if zipfile.ZipFile(io.BytesIO(data)).testzip() is None:
            return torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    except Exception as error:
        log.debug(error)
    return None
