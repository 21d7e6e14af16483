"""The last two checkpoints of a run, in a folder named by its fingerprint."""

import logging
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from headpose.files import atomically

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def newest_first(self) -> list[Path]:
        return sorted(self.folder.glob("step-*.pt"), reverse=True)

    def save(self, step: int, state: dict[str, Any]) -> None:
        with atomically(self.folder / f"step-{step:010}.pt") as partial:
            torch.save(state, partial)
        for old in self.newest_first()[2:]:
            old.unlink()

    def load(self) -> dict[str, Any] | None:
        for path in self.newest_first():
            try:
                return torch.load(path, map_location="cpu", weights_only=True)
            except Exception:
                log.warning(f"{path.name} is damaged. Going back to the checkpoint before it.")
                path.unlink()
        return None

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
