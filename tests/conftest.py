import os
import sys
from pathlib import Path
from unittest import mock

from headpose.process import ENVIRONMENT

os.environ.update(ENVIRONMENT)  # before any library reads it
os.environ["OMP_NUM_THREADS"] = "1"  # each core has a worker
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.pop("MLFLOW_TRACKING_URI", None)

import pytest
from filelock import FileLock
from hypothesis import settings
from support import ROOT, Workspace

from headpose.datasets.rendered import write_dataset
from headpose.study.dataset import Render

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Start the longest files first, so that the workers end together."""
    longest = ["test_run.py", "test_dvc.py", "test_whole_pipeline.py", "test_upgrade.py", "test_inputs.py"]
    items.sort(key=lambda item: [*longest, item.path.name].index(item.path.name))


@pytest.fixture(autouse=True)
def own_environment(tmp_path_factory):
    with mock.patch.dict(os.environ, HEADPOSE_CACHE=str(tmp_path_factory.getbasetemp() / "fetched")):
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = (ROOT / os.environ.get("HEADPOSE_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip("no real data: set HEADPOSE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def made_once(tmp_path_factory, worker_id):
    """Fill a folder that all workers share."""
    base = tmp_path_factory.getbasetemp()

    def make(name, fill):
        folder = (base if worker_id == "master" else base.parent) / name
        with FileLock(f"{folder}.lock"):
            if not (done := folder.with_suffix(".done")).exists():
                folder.mkdir()
                fill(folder)
                done.touch()
        return folder

    return make


@pytest.fixture(scope="session")
def heads(made_once):
    """The CSV of 800 rendered heads. Its test rows have no box."""
    return made_once("heads", lambda folder: write_dataset(Render(count=800, seed=7), folder)) / "labels.csv"


@pytest.fixture(scope="session")
def finished(made_once, heads):
    """A finished study: `small` has learnt, and `brief` has barely begun. Do not change it."""

    def fill(folder):
        workspace = Workspace.create(folder / "a study", heads)
        workspace.edit({"variants.small.epochs": 25, "variants.brief": {"epochs": 1}})
        workspace.edit({"grid.variants": ["small", "brief"]})
        workspace.run()

    return Workspace(made_once("finished", fill) / "a study")


@pytest.fixture(scope="session")
def model(finished):
    return finished.project.model("mine-small-0")


@pytest.fixture
def workspace(finished, tmp_path):
    """A copy of the finished study, with no MLflow store yet."""
    return finished.copy(tmp_path / "copy")
