"""The code that a registered model carries, kept apart from the headpose that is installed."""

import tempfile
from pathlib import Path

import mlflow
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from headpose.registry.sqlite import OWNER
from headpose.registry.store import Store
from headpose.storage.files import write_text

PACKAGE = Path(__file__).parents[1]
CARRIED = ["__init__.py", "errors.py", "inference/*.py", "geometry/*.py", "storage/*.py"]
BEFORE = """# This model imports its own copy of headpose, and leaves the process's as it was.
import pathlib, sys
_code = str(pathlib.Path(__file__).resolve().parent / "code")
_loaded = lambda: [name for name in sys.modules if name.partition(".")[0] == "headpose"]
_installed = {name: sys.modules.pop(name) for name in _loaded()}
sys.path.insert(0, _code)
"""
AFTER = """
sys.path[:] = [path for path in sys.path if str(pathlib.Path(path).resolve()) != _code]
for _name in _loaded():
    del sys.modules[_name]
sys.modules.update(_installed)
"""


def copy_package(folder: Path) -> Path:
    """Copy what prediction needs into the folder. The package itself is on no index."""
    for file in (file for part in CARRIED for file in PACKAGE.glob(part)):
        (copy := folder / file.relative_to(PACKAGE.parent)).parent.mkdir(exist_ok=True)
        file.copy(copy)
    return folder / PACKAGE.name


def isolated(source: Path, folder: Path) -> Path:
    """Write a model's pyfunc.py into the folder, with its imports set apart."""
    text = source.read_text(encoding="utf-8")
    (path := folder / source.name).write_text(
        text if text.startswith(BEFORE) else BEFORE + text + AFTER, "utf-8"
    )
    return path


def isolate_versions(store: Store) -> None:
    """For versions of format 2, whose imports would find the installed package."""
    client = store.client
    for model in client.search_registered_models(f"tags.`{OWNER}` = '{store.project.identity}'"):
        for version in client.search_model_versions(f"name = '{model.name}'"):
            if version.run_id is None or "job" not in version.tags:  # registered by hand
                continue
            location = client.get_model_version_download_uri(model.name, version.version)
            with tempfile.TemporaryDirectory() as scratch:
                stored = mlflow.artifacts.download_artifacts(f"{location}/pyfunc.py", dst_path=scratch)
                new = isolated(Path(stored), Path(scratch))
                if location.startswith("file:"):  # MLflow would overwrite it in place
                    write_text(Path.from_uri(location) / new.name, new.read_text(encoding="utf-8"))
                else:
                    get_artifact_repository(location).log_artifact(str(new))
