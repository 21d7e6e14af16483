"""Where a project keeps its files. The table of stages names the same places."""

import os
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from headpose.storage.files import read_json

History = list[dict[str, float]]  # a row for each epoch


@dataclass(frozen=True)
class Project:
    root: Path
    fetch: Callable[[Path], None] = lambda path: None  # brings an output that a pod was not given

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def pipeline(self) -> Path:
        return self.root / "dvc.yaml"

    @property
    def lock(self) -> Path:
        return self.root / "dvc.lock"

    @property
    def plan(self) -> Path:
        return self.root / "work" / "plan" / "plan.json"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def cache(self) -> Path:
        """Hashes, decoded faces, starting models, checkpoints and timings. Deleting it costs only time."""
        return self.root / ".cache"

    @property
    def store_file(self) -> Path:
        """A DVC experiment may run in a copy, and then logs to the project that it was started in."""
        return Path(os.environ.get("DVC_ROOT", self.root) if self.in_experiment else self.root) / "mlflow.db"

    @property
    def in_experiment(self) -> bool:
        return "DVC_EXP_BASELINE_REV" in os.environ

    @property
    def pins(self) -> Path:
        return self.root / "pins.json"

    @property
    def default_store(self) -> str:
        return f"sqlite:///{self.store_file.as_posix()}"

    @property
    def store(self) -> str:
        return os.environ.get("MLFLOW_TRACKING_URI") or self.default_store

    @property
    def lacks_store(self) -> bool:
        return self.store == self.default_store and not self.store_file.exists()

    @property
    def identity_file(self) -> Path:
        """Tells this project from another of the same name on a shared MLflow server."""
        return self.root / ".project-id"

    @property
    def identity(self) -> str:
        return self.identity_file.read_text().strip() if self.identity_file.exists() else "checkout"

    @property
    def earlier_models(self) -> Path:
        return self.root / "earlier-models.json"

    def seen_whole(self) -> dict[str, list[str]]:
        """Return, for each model from before `upgrade` that recorded no subjects, its datasets."""
        return read_json(self.earlier_models)["seen_whole"] if self.earlier_models.exists() else {}

    def locate(self, path: str) -> Path:
        """Return where a path in params.yaml points."""
        return self.root / Path(path).expanduser()

    def relative(self, path: str) -> str:
        """Return how params.yaml should name a path from the command line: relative, if it is inside."""
        whole, root = (
            Path(os.path.normpath(Path(each).expanduser().absolute())) for each in (path, self.root)
        )
        return (whole.relative_to(root) if whole.is_relative_to(root) else whole).as_posix()

    def prepared(self, dataset: str) -> Path:
        return self.root / "work" / "prepared" / dataset

    def validated(self, dataset: str) -> Path:
        return self.root / "work" / "validated" / f"{dataset}.json"

    def manifest(self, protocol: str, side: str) -> Path:
        return self.root / "work" / "splits" / protocol / f"{side}.json"

    def weights(self, job: str) -> Path:
        return self.root / "runs" / job / "weights"

    def model(self, job: str) -> Path:
        return self.root / "runs" / job / "model"

    def history(self, job: str) -> Path:
        return self.root / "runs" / job / "history.csv"

    def evaluation(self, job: str) -> Path:
        return self.root / "runs" / job / "evaluation"

    def failure(self, job: str) -> Path:
        return self.cache / "failures" / f"{job}.json"

    def commit(self) -> str | None:
        if "HEADPOSE_COMMIT" in os.environ:  # a pod has no git repository
            return os.environ["HEADPOSE_COMMIT"] or None
        found = subprocess.run(["git", "rev-parse", "HEAD"], cwd=self.root, capture_output=True, text=True)
        return found.stdout.strip() if found.returncode == 0 else None
