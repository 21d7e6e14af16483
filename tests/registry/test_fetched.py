import os
import shutil
import subprocess
import sys

import pytest
from support import serving

from headpose import load
from headpose.registry import fetched

NAME = "headpose-mine"
LOAD = "import headpose, sys; headpose.load(sys.argv[1]); print('mlflow' in sys.modules)"


@pytest.fixture(autouse=True)
def cache(tmp_path, own_environment):
    os.environ["HEADPOSE_CACHE"] = str(tmp_path / "cache")


def imports_mlflow(uri):
    return subprocess.check_output([sys.executable, "-c", LOAD, uri], text=True).strip() == "True"


def test_a_version_is_downloaded_once_and_again_if_its_copy_is_damaged(finished, monkeypatch):
    monkeypatch.chdir(finished.root)
    card = load(uri := f"models:/{NAME}@champion").card
    version = fetched.look_up(finished.project.store, uri)
    assert not imports_mlflow(uri)
    for other in "1", "latest":
        assert fetched.look_up(finished.project.store, f"models:/{NAME}/{other}") == version
    (version.folder / "model.onnx").write_text("cut")
    assert load(uri).card == card and fetched.is_kept(version)


def test_the_store_is_asked_each_time_what_an_alias_means(finished, tmp_path):
    from mlflow import MlflowClient

    store = f"sqlite:///{shutil.copy(finished.project.store_file, tmp_path)}"
    client, uri = MlflowClient(store, store), f"models:/{NAME}@champion"
    before = fetched.look_up(store, uri)
    client.set_registered_model_alias(
        NAME, "champion", client.create_model_version(NAME, "file:///x").version
    )
    assert fetched.look_up(store, uri).number == 2 and fetched.look_up(store, uri).folder != before.folder
    client.delete_model_version(NAME, "2")
    assert fetched.look_up(store, uri) is fetched.look_up(store, f"models:/{NAME}/2") is None
    assert fetched.look_up(store, f"models:/{NAME}/latest") == before


def test_only_the_last_used_versions_stay(tmp_path):
    (download := tmp_path / "download").mkdir()
    versions = [fetched.Version(NAME, number, 0, "") for number in range(fetched.KEPT + 2)]
    for version in versions:
        fetched.keep(version, download)
        os.utime(version.folder, (version.number, version.number))
    assert [version.folder.exists() for version in versions] == [False] * 2 + [True] * fetched.KEPT


@pytest.mark.cluster
def test_a_server_is_asked_as_its_store_is(finished):
    with serving(["headpose", "ui"], finished.root) as address:
        os.environ["MLFLOW_TRACKING_URI"] = address
        for uri in (f"models:/{NAME}{which}" for which in ("@champion", "/1", "/latest")):
            assert fetched.look_up(address, uri) == fetched.look_up(finished.project.default_store, uri)
        assert imports_mlflow(uri) and not imports_mlflow(uri)
        assert fetched.look_up(address, f"models:/{NAME}@nobody") is None
