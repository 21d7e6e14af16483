import os
import sys
from pathlib import Path
from unittest import mock

from headpose.cli import ENVIRONMENT

os.environ.update(ENVIRONMENT)  # before any library reads it
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
os.environ.pop("MLFLOW_TRACKING_URI", None)

import pytest
from hypothesis import settings
from support import ROOT, Workspace

from headpose.config import Render
from headpose.datasets.rendered import write_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_environment():
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = (ROOT / os.environ.get("HEADPOSE_TEST_DATA", "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip("no real data: set HEADPOSE_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def heads(tmp_path_factory):
    """The CSV of 800 rendered heads. Its test rows have no box."""
    return write_dataset(Render(count=800, seed=7), tmp_path_factory.mktemp("heads"))


@pytest.fixture(scope="session")
def finished(tmp_path_factory, heads):
    """A finished study: `small` has learnt, and `brief` has barely begun. Do not change it."""
    workspace = Workspace.create(tmp_path_factory.mktemp("finished") / "a study", heads)
    workspace.edit({"variants.small.epochs": 25, "variants.brief": {"epochs": 1}})
    workspace.edit({"grid.variants": ["small", "brief"]})
    workspace.run()
    return workspace


@pytest.fixture(scope="session")
def model(finished):
    return finished.project.model("mine-small-0")


@pytest.fixture
def workspace(finished, tmp_path):
    """A copy of the finished study, with no MLflow store yet."""
    return finished.copy(tmp_path / "copy")
