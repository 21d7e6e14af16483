import json
import random
import re
from contextlib import chdir

import networkx
import pytest
import schemas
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
    assert "split p2" in pipeline.upstream["train p2-own-0"]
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
    with chdir(study.root), Repo.init(no_scm=True) as repo:
        graph = networkx.relabel_nodes(repo.index.graph, lambda stage: stage.addressing.replace("@", " "))
    graph.remove_nodes_from(["prepare c", "validate c"])  # no job uses it
    pipeline = Compiled.of(study.root, "--parallelism", 99)
    assert set(pipeline.tasks) == set(graph)
    ours = networkx.DiGraph({title: list(before) for title, before in pipeline.upstream.items()})
    for title in pipeline.tasks:  # a job may wait for the splits of the others in its queue too
        needed, waited = networkx.descendants(graph, title), networkx.descendants(ours, title)
        assert needed <= waited and all(each.startswith("split") for each in waited - needed), title


def test_only_training_asks_for_a_gpu_and_it_survives_preemption(study):
    pipeline = Compiled.of(study.root)
    asking = {title for title in pipeline.tasks if "accelerator" in pipeline.container(title)["resources"]}
    assert asking == {f"train {job.name}" for job in study.study.jobs}
    gpu = pipeline.container("train p1-own-0")["resources"]["accelerator"]
    assert (gpu["resourceType"], gpu["resourceCount"]) == ("nvidia.com/gpu", "1")
    retry = pipeline.tasks["train p1-own-0"]["retryPolicy"]
    assert (retry["maxRetryCount"], retry["backoffMaxDuration"]) == (3, "604800s")
    assert all("policy" not in task["retryPolicy"] for task in pipeline.tasks.values())  # as 2.15 needs
    env = pipeline.container("train p1-own-0")["env"]
    assert {"name": "HEADPOSE_NEEDS_GPU", "value": "true"} in env
    mounts = {each["mountPath"]: each for each in pipeline.pod("train p1-own-0")["emptyDirMounts"]}
    assert mounts["/dev/shm"]["medium"] == "Memory"
    assert not re.search("accelerator|NEEDS_GPU", Compiled.of(study.root, "--cpu").text)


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
    variables = re.findall(r"envVar: (\w+)", pipeline.text)  # Kubeflow's launcher would read AWS's names
    assert "HEADPOSE_AWS_SECRET_ACCESS_KEY" in variables and not any(
        each.startswith("AWS_") for each in variables
    )
    assert pipeline.container("train p1-own-0")["resources"]["resourceMemoryLimit"] == "64Gi"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("paralelism: 2", 'Did you mean "parallelism"?'),
        ("training: {memory: lots}", "cluster.yaml: training.memory"),
        ("env: {HF_TOKEN: hunter2}", "Put it in the Secret"),
        ("env: {HTTPS_PROXY: 'http://me:hunter2@proxy'}", "Put it in the Secret"),
        ("pipelines_version: 2.5", "Write 2.5.0 or 2.50.0"),
        ("pipelines_version: 2.14", "too old"),
        ("mlflow_url: https://me:hunter2@mlflow", "without a password"),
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
    assert Snapshot.unpacked(text).files["networks.py"] == code


@pytest.mark.parametrize("release", schemas.RELEASES)
def test_each_released_schema_takes_it_and_only_the_newest_takes_a_retry_policy(study, releases, release):
    (study.root / "cluster.yaml").write_text(CLUSTER)
    pipeline = Compiled.of(study.root)
    assert schemas.fault(releases[release], pipeline.spec, pipeline.platform) == ""
    (study.root / "cluster.yaml").write_text(f"{CLUSTER}pipelines_version: 2.18")
    pipeline = Compiled.of(study.root)
    assert {task["retryPolicy"]["policy"] for task in pipeline.tasks.values()} == {"POLICY_ALWAYS"}
    assert ('"policy"' in schemas.fault(releases[release], pipeline.spec, pipeline.platform)) == (
        release != "newest"
    )


def queues_of(pipeline):
    training = [title for title in pipeline.tasks if title.startswith("train")]
    queues = networkx.Graph(
        {title: [each for each in pipeline.upstream[title] if each.startswith("train")] for title in training}
    )
    return list(networkx.connected_components(queues))


@pytest.mark.parametrize("parallelism", [1, 4, 500])
@pytest.mark.cluster
def test_500_jobs_with_long_names_and_a_100_kb_plugin_fit_every_limit(study, parallelism):
    names = {"p" * 60: STUDY["protocols"]["p1"]}, {"v" * 60: STUDY["variants"]["own"]}
    grid = {"protocols": list(names[0]), "variants": list(names[1]), "seeds": list(range(500))}
    grid["sweep"] = {"backbone_lr+head_lr+weight_decay+color": [0.1]}
    study.edit({"protocols": names[0], "variants": names[1], "grid": grid})
    (study.root / "networks.py").write_text(f"TABLE = '{random.Random(0).randbytes(50_000).hex()}'\n")
    pipeline = Compiled.of(study.root, "--parallelism", parallelism)
    assert [len(queue) for queue in queues_of(pipeline)] == [500 // parallelism] * parallelism
    for component in pipeline.spec["root"], *pipeline.spec["components"].values():
        assert len(json.dumps(json.dumps(component, separators=(",", ":")))) < 131_072
    # The backend repeats each task about three times in its workflow, and etcd takes 1.5 MiB.
    assert len(json.dumps([pipeline.spec, pipeline.platform], separators=(",", ":"))) < 500_000


def test_a_slow_job_has_a_queue_to_itself(study):
    study.edit({"variants": {"slow": {"epochs": 4}} | {f"quick{each}": {} for each in range(4)}})
    study.edit({"grid.protocols": ["p1"], "grid.variants": ["quick0", "quick1", "slow", "quick2", "quick3"]})
    assert {"train p1-slow-0"} in queues_of(Compiled.of(study.root, "--parallelism", 2))
