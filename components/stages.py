"""A Kubeflow component for each stage. Its code is the image's, so each body is one call.

`name` is a dataset, protocol or job, and `run` says whose plan to follow. Inputs give the UI its lineage.
"""

from kfp import dsl
from kfp.dsl import HTML, Dataset, Input, Markdown, Metrics, Model, Output

# The pipeline sets the image. A preview would copy rows of a dataset into the UI.
component = dsl.component(base_image="headpose", install_kfp_package=False, artifact_previews=False)


@component
def plan(snapshot: str, data_version: str, settings: str) -> str:
    from headpose.kubeflow import pod

    return pod.plan(snapshot, data_version, settings)


@component
def prepare(name: str, run: str, faces: Output[Dataset]) -> None:
    from headpose.kubeflow import pod

    pod.run("prepare", name, run, faces=faces)


@component
def validate(name: str, run: str, faces: Input[Dataset], checks: Output[Metrics]) -> None:
    from headpose.kubeflow import pod

    pod.run("validate", name, run, checks=checks)


@component
def split(name: str, run: str, splits: Output[Dataset]) -> None:
    from headpose.kubeflow import pod

    pod.run("split", name, run, splits=splits)


@component
def train(name: str, run: str, training: Output[Metrics]) -> None:
    from headpose.kubeflow import pod

    pod.run("train", name, run, training=training)


@component
def export(name: str, run: str, model: Output[Model]) -> None:
    from headpose.kubeflow import pod

    pod.run("export", name, run, model=model)


@component
def evaluate(name: str, run: str, model: Input[Model], metrics: Output[Metrics]) -> None:
    from headpose.kubeflow import pod

    pod.run("evaluate", name, run, metrics=metrics)


@component
def report(name: str, run: str, page: Output[HTML], results: Output[Dataset]) -> None:
    from headpose.kubeflow import pod

    pod.run("report", name, run, page=page, results=results)


@component
def publish(name: str, run: str, results: Input[Dataset], mlflow: Output[Markdown]) -> None:
    from headpose.kubeflow import pod

    pod.run("publish", name, run, mlflow=mlflow)
