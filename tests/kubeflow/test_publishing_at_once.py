import os
import subprocess
import sys

import pytest
from driving import with_own_data
from mlflow import MlflowClient

from headpose.registry.lock import server_lock

pytestmark = pytest.mark.cluster

# Each process loads its libraries, says so, and publishes at the word.
PUBLISH = """
import sys
import headpose.registry.versions, headpose.stages.registration, headpose.evaluation.scoring
from headpose.cli.main import main
print(flush=True)
input()
sys.exit(main(["stage", "publish"]))
"""


@pytest.fixture(scope="module")
def rivals(tmp_path_factory, heads):
    """Three copies of one project. Two have the same model, and the third has another."""
    folder = tmp_path_factory.mktemp("rivals")
    first = with_own_data(folder / "first", heads, 160)
    first.edit({"name": "race"})
    first.split()
    other = first.copy(folder / "other")
    other.edit({"grid.seeds": [1]})
    for study in first, other:
        study.train(study.study.jobs[0].name)
        study.stage("report")
    return [first, first.copy(folder / "twin"), other]


@pytest.mark.parametrize("store", ["postgres", "sqlite"])
def test_runs_that_publish_at_once_leave_a_sound_registry(rivals, store, request, tmp_path):
    uri = (
        request.getfixturevalue("mlflow_server") if store == "postgres" else f"sqlite:///{tmp_path}/shared.db"
    )
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    env = os.environ | {"MLFLOW_TRACKING_URI": uri}
    processes = [
        subprocess.Popen([sys.executable, "-c", PUBLISH], cwd=each.root, env=env, text=True, **pipes)
        for each in rivals
    ]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    errors = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], errors

    client = MlflowClient(uri, uri)
    runs = client.search_runs([client.get_experiment_by_name("race").experiment_id])
    assert sorted(run.info.run_name for run in runs) == ["mine-small-0", "mine-small-1", "race study"]
    assert [model.name for model in client.search_registered_models("name LIKE 'race%'")] == ["race-mine"]
    assert sorted(each.tags["job"] for each in client.search_model_versions("name = 'race-mine'")) == [
        "mine-small-0",
        "mine-small-1",
    ]
    errors = {run.info.run_id: run.data.metrics.get("best_val_geodesic", 999) for run in runs}
    assert client.get_model_version_by_alias("race-mine", "champion").run_id == min(errors, key=errors.get)


def test_a_dead_holders_lock_is_taken_over(mlflow_server):
    client = MlflowClient(mlflow_server, mlflow_server)
    client.create_registered_model("dead.lock", description="abandoned")
    with server_lock(client, "dead", lease=0.5):
        assert client.get_registered_model("dead.lock").description != "abandoned"
    assert not client.search_registered_models("name = 'dead.lock'")
