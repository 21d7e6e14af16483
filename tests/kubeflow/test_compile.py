import json

import networkx
import pytest
import yaml
from driving import IMAGE, Compiled, pipelines
from dvc.repo import Repo
from support import ROOT, TINY_NETWORK, Workspace

from headpose.kubeflow.snapshot import Snapshot

STUDY = {
    "name": "grid",
    "datasets": {name: {"render": {"count": 50, "seed": seed}} for seed, name in enumerate("abc")},
    "protocols": {"p1": {"train": ["a"], "test": ["b"]}, "p2": {"train": ["b"], "test": ["b"]}},
    "defaults": {"epochs": 1},
    "variants": {"plain": {}, "own": {"backbone": "networks.py:tiny"}},
    "grid": {"protocols": ["p1", "p2"], "variants": ["plain", "own"], "seeds": [0]},
}
CLUSTER = """
pull_secret: registry
parallelism: 2
tolerations: [{key: team, operator: Equal, value: vision}]
training:
  memory: 64Gi
  node_selector: {pool: gpu}
  tolerations: [{key: spot, operator: Exists}]
scratch: {size: 200Gi, storage_class: fast}
weights_claim: backbones
"""


@pytest.fixture
def study(tmp_path):
    (tmp_path / "params.yaml").write_text(yaml.dump(STUDY))
    (tmp_path / "networks.py").write_text(TINY_NETWORK)
    return Workspace(tmp_path)


def test_each_dataset_is_prepared_once_and_checked_before_any_job(study):
    pipeline = Compiled.of(study.root)
    assert {title for title in pipeline.tasks if title.startswith("prepare")} == {"prepare a", "prepare b"}
    assert pipeline.upstream["split p1"] == {"validate a", "validate b"}
    assert pipeline.upstream["train p2-own-0"] == {"split p2"}
    assert pipeline.upstream["report"] >= {*(f"evaluate {job.name}" for job in study.study.jobs)}
    uncached = {
        title for title, task in pipeline.tasks.items() if not task["cachingOptions"].get("enableCache")
    }
    assert uncached == {"plan", "publish"}
    assert "pip install" not in pipeline.text
    assert {pipeline.container(title)["image"] for title in pipeline.tasks} == {IMAGE}


def test_the_dag_has_the_stages_and_the_order_that_dvc_reads_from_dvc_yaml(study):
    study.edit({"grid.seeds": [0, 1]})
    (study.root / "dvc.yaml").write_text((ROOT / "dvc.yaml").read_text())
    with Repo.init(str(study.root), no_scm=True) as repo:
        graph = networkx.relabel_nodes(repo.index.graph, lambda stage: stage.addressing.replace("@", " "))
    graph.remove_nodes_from(["prepare c", "validate c"])  # no job uses it
    pipeline = Compiled.of(study.root, "--parallelism", 99)
    assert set(pipeline.tasks) == set(graph)
    ours = networkx.DiGraph({title: [*before, "plan"] for title, before in pipeline.upstream.items()})
    for title in pipeline.tasks:
        assert networkx.descendants(ours, title) == networkx.descendants(graph, title), title


def test_only_training_asks_for_a_gpu_and_it_survives_preemption(study):
    pipeline = Compiled.of(study.root)
    asking = {title for title in pipeline.tasks if "accelerator" in pipeline.container(title)["resources"]}
    assert asking == {f"train {job.name}" for job in study.study.jobs}
    gpu = pipeline.container("train p1-own-0")["resources"]["accelerator"]
    assert (gpu["resourceType"], gpu["resourceCount"]) == ("nvidia.com/gpu", "1")
    retry = pipeline.tasks["train p1-own-0"]["retryPolicy"]
    assert (retry["maxRetryCount"], retry["backoffMaxDuration"]) == (3, "604800s")
    assert "ALWAYS" in retry["policy"].upper()
    mounts = {each["mountPath"]: each for each in pipeline.pod("train p1-own-0")["emptyDirMounts"]}
    assert mounts["/dev/shm"]["medium"] == "Memory"
    assert "accelerator" not in Compiled.of(study.root, "--cpu").text


def test_cluster_settings_reach_the_pods(study):
    (study.root / "cluster.yaml").write_text(CLUSTER)
    pipeline = Compiled.of(study.root)
    train, report = pipeline.pod("train p1-own-0"), pipeline.pod("report")
    assert [each["key"] for each in train["tolerations"]] == ["team", "spot"]
    assert [each["key"] for each in report["tolerations"]] == ["team"]
    assert train["nodeSelector"]["labels"] == {"pool": "gpu"}
    assert "backbones" in str(train["pvcMount"])
    assert "registry" in str(report["imagePullSecret"])
    assert report["genericEphemeralVolume"][0]["storageClassName"] == "fast"
    assert "AWS_SECRET_ACCESS_KEY" in str(report["secretAsEnv"])
    assert pipeline.container("train p1-own-0")["resources"]["resourceMemoryLimit"] == "64Gi"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("paralelism: 2", 'Did you mean "parallelism"?'),
        ("training: {memory: lots}", "cluster.yaml: training.memory"),
        ("env: {HF_TOKEN: hunter2}", "Put it in the Secret"),
        ("env: {HTTPS_PROXY: 'http://me:hunter2@proxy'}", "Put it in the Secret"),
        ("[1]", "should be a mapping"),
    ],
)
def test_a_mistake_in_cluster_yaml_is_named(study, text, message):
    (study.root / "cluster.yaml").write_text(text)
    outcome = pipelines("compile", "--project", study.root, "--out", study.root / "pipeline.yaml")
    assert outcome.status == 1
    assert message in outcome.err
    assert "hunter2" not in outcome.err


def test_a_users_text_is_no_placeholder(study):
    code = "# {{workflow.name}} {{{$.inputs}}} $(AWS_SECRET_ACCESS_KEY) °\n"
    (study.root / "networks.py").write_text(code, encoding="utf-8")
    text = Compiled.of(study.root).constants("plan")["snapshot"]
    assert "{{" not in text and "$" not in text
    assert Snapshot.model_validate_json(text).files["networks.py"] == code


def test_200_jobs_train_four_at_a_time_and_fit_in_etcd(study):
    study.edit({"grid.seeds": list(range(50))})
    pipeline = Compiled.of(study.root)
    training = [title for title in pipeline.tasks if title.startswith("train")]
    waits_for = [each for title in training for each in pipeline.upstream[title] if each in training]
    assert len(training) == 200
    assert len(waits_for) == len(set(waits_for)) == 196  # four chains
    assert len(pipeline.spec["components"]) == 10  # the backend stores a pod's spec for each
    # Argo's limit for a workflow is 1 MiB, under etcd's 1.5 MiB. The backend needs room too.
    assert len(json.dumps([pipeline.spec, pipeline.platform], separators=(",", ":"))) < 500_000
