"""`submit`, with kfp's real client, against a stand-in for the API."""

import os

import pytest
from driving import IMAGE, pipelines
from kubeflow_api import serve
from servers import certificate

from headpose.kubeflow import api as server

PARAMS = """
name: team-study
datasets: {heads: {render: {count: 50}}}
protocols: {demo: {train: [heads], test: [heads]}}
variants: {small: {backbone: lwposr, weights: random, device: cuda}}
grid: {protocols: [demo], variants: [small], seeds: [0]}
"""


@pytest.fixture
def api(monkeypatch, releases):
    monkeypatch.setattr(server, "LONGEST_PAUSE", 0)
    with serve(releases["2.15"]) as api:
        yield api


@pytest.fixture
def submit(api, tmp_path):
    (tmp_path / "params.yaml").write_text(PARAMS)
    return lambda *options: pipelines(
        "submit", "--project", tmp_path, "--image", IMAGE, "--host", api.url, *options
    )


def test_a_run_starts_with_its_own_caching_and_account(api, submit, tmp_path):
    (tmp_path / "cluster.yaml").write_text("service_account: trainer")
    assert submit()[:2] == (0, f"{api.url}/#/runs/details/r1\n")
    assert submit().status == 0
    assert [each["display_name"] for each in api.experiments] == ["team-study"]
    tasks = api.runs[0]["pipeline_spec"]["pipeline_spec"]["components"]
    assert tasks["comp-job"]["dag"]["tasks"]["train"]["cachingOptions"] == {"enableCache": True}
    (publish,) = (task for key, task in tasks["comp-study"]["dag"]["tasks"].items() if "publish" in key)
    assert not publish["cachingOptions"].get("enableCache")
    assert api.runs[0]["service_account"] == "trainer"


def test_a_token_and_a_private_ca_open_a_multi_user_cluster(submit, releases, tmp_path):
    (token := tmp_path / "token").write_text("hunter2\n")
    with serve(releases["2.15"], files := certificate(tmp_path)) as api:
        api.login = "Authorization", "Bearer hunter2"
        login = "--host", api.url, "--token-file", token
        assert "Give its CA with --ca" in submit(*login, "--namespace", "team").err
        login += "--ca", files[0]
        assert "Name your profile with --namespace" in submit(*login).err
        assert "not authorized to access namespace other" in submit(*login, "--namespace", "other").err
        outcome = submit(*login, "--namespace", "team", "--experiment", "tuesday")
    assert outcome.status == 0
    assert api.experiments == [{"display_name": "tuesday", "namespace": "team", "experiment_id": "e0"}]
    assert "hunter2" not in f"{outcome} {api.runs}"


@pytest.mark.parametrize("login_page", [False, True])
def test_a_stranger_is_told_to_log_in_and_a_cookie_will_do(api, submit, login_page):
    api.login, api.login_page = ("Cookie", "session=hunter2"), login_page
    outcome = submit("--namespace", "team")
    assert (outcome.status, outcome.out) == (1, "")
    assert "--cookie-file" in outcome.err
    os.environ["KUBEFLOW_COOKIE"] = "session=hunter2"
    assert submit("--namespace", "team").status == 0


def test_the_servers_refusals_are_passed_on(api, submit, tmp_path):
    assert "it ends in /pipeline" in submit("--host", api.url.removesuffix("/pipeline")).err
    (tmp_path / "cluster.yaml").write_text("service_account: unknown")
    assert submit()[:2] == (1, "")
    assert "refused (400): Service account unknown is not allowed" in submit().err


def test_an_invalid_study_never_reaches_the_server(api, submit, tmp_path):
    (tmp_path / "params.yaml").write_text(PARAMS.replace("weights: random", "loss: geodesik"))
    outcome = submit()
    assert outcome.status == 1
    assert 'Did you mean "geodesic"?' in outcome.err
    assert api.experiments == []


def test_the_oldest_server_refuses_what_only_a_later_one_takes(api, submit, tmp_path):
    (tmp_path / "cluster.yaml").write_text("pipelines_version: 2.18")
    assert "unknown template format" in submit().err and api.runs == []


@pytest.mark.parametrize(
    ("image", "fault"),
    [
        ("headpose:latest", "a placeholder"),
        ("REGISTRY/headpose@sha256:DIGEST", "a placeholder"),
        ("team.example/headpose:1.2", "a tag"),
    ],
)
def test_an_image_without_a_digest_never_reaches_the_server(api, submit, image, fault):
    outcome = submit("--image", image)
    assert outcome.status == 1 and f"is {fault}" in outcome.err and api.experiments == []


def test_it_uploads_versions_and_schedules_one(api, submit):
    assert submit("--upload")[:2] == (0, f"{api.url}/#/pipelines/details/p1/version/v1\n")
    assert submit("--schedule", "0 3 * * 1", "--set=epochs=3").out.endswith("/#/recurringrun/details/s1\n")
    (schedule,) = api.schedules
    assert schedule["pipeline_version_reference"]["pipeline_version_id"] == "v2" and api.runs == []
    assert schedule["trigger"]["cron_schedule"]["cron"] == "0 0 3 * * 1"
    assert schedule["runtime_config"]["parameters"] == {"data_version": "", "settings": '{"epochs": 3}'}
    assert "not a cron line" in submit("--schedule", "weekly").err
    assert 'Did you mean "small"?' in submit("--set=variants.smal.turn=10").err
    assert "change the grid" in submit("--set=grid.seeds=[0, 1]").err


def test_credentials_are_not_sent_in_the_clear():
    with pytest.raises(server.UsageError, match="in the clear"):
        server.Server("http://kubeflow.example/pipeline", None, "hunter2", None, None)


FAILED_TASK = {"display_name": "publish", "state": "FAILED", "error": {"message": "Job demo-small-0 failed"}}


@pytest.mark.parametrize(
    ("last", "status", "message"),
    [
        ({"state": "SUCCEEDED"}, 0, "The run is succeeded"),
        (
            {"state": "FAILED", "run_details": {"task_details": [FAILED_TASK]}},
            1,
            "publish: Job demo-small-0 failed",
        ),
        ({"state": "CANCELED"}, 1, "ended as CANCELED"),
        (401, 1, "The run itself goes on"),
    ],
)
def test_waiting_outlasts_a_hiccup_and_ends_with_the_runs_status(api, submit, last, status, message):
    api.progress = [{"state": "PENDING"}, 503, {"state": "RUNNING"}, last]
    outcome = submit("--wait")
    assert (outcome.status, outcome.out, api.progress) == (status, f"{api.url}/#/runs/details/r1\n", [])
    assert message in outcome.err
