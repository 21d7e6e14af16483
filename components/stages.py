"""The stages as Kubeflow components. Their code is the image's, so each body is one call.

`key` hashes the data, the settings and the image that a task depends on, and `generation` comes from `plan`.
Together they are the task's key in Kubeflow's cache. Input artifacts give the UI its lineage.
"""

from kfp import dsl
from kfp.dsl import HTML, Dataset, Input, Metrics, Model, Output

# The pipeline sets the image. A preview would copy rows of a dataset into the UI.
component = dsl.component(base_image="headpose", install_kfp_package=False, artifact_previews=False)


@component
def plan(snapshot: str) -> str:
    from headpose.cluster import pod

    return pod.plan(snapshot)


@component
def prepare(dataset: str, key: str, generation: str, faces: Output[Dataset]) -> None:
    from headpose.cluster import pod

    pod.run("prepare", key, dataset, faces)


@component
def validate(dataset: str, key: str, generation: str, faces: Input[Dataset], checks: Output[Metrics]) -> None:
    from headpose.cluster import pod

    pod.run("validate", key, dataset, checks)


@component
def split(protocol: str, key: str, generation: str, splits: Output[Dataset]) -> None:
    from headpose.cluster import pod

    pod.run("split", key, protocol, splits)


@component
def train(job: str, key: str, generation: str, model: Output[Model], metrics: Output[Metrics]) -> None:
    from headpose.cluster import pod

    pod.run("train", key, job, model, metrics)


@component
def evaluate(job: str, key: str, generation: str, model: Input[Model], metrics: Output[Metrics]) -> None:
    from headpose.cluster import pod

    pod.run("evaluate", key, job, metrics)


@component
def report(key: str, generation: str, page: Output[HTML], results: Output[Dataset]) -> None:
    from headpose.cluster import pod

    pod.run("report", key, page, results)


@component
def publish(key: str, results: Input[Dataset]) -> None:
    from headpose.cluster import pod

    pod.run("publish", key)
