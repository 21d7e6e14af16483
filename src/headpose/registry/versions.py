"""Make a job's model folder a version of a registered model."""

import json
import tempfile
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.utils.mlflow_tags import MLFLOW_MODEL_VERSIONS

from headpose.inference.card import Card
from headpose.registry import pyfunc
from headpose.registry.carried_code import copy_package, isolated
from headpose.registry.store import FINGERPRINT, Store

# All that prediction imports
REQUIREMENTS = ["mlflow", "numpy", "onnxruntime", "opencv-python-headless", "pandas", "pi-heif", "pillow"]


def register(store: Store, name: str, folder: Path, run: str, tags: dict[str, str]) -> ModelVersion:
    card, before = Card.load(folder), store.client.get_run(run).info
    for file in card.files:
        card.verified(folder, file)
    with (
        mlflow.start_run(run, store.experiment),
        warnings.catch_warnings(action="ignore"),
        tempfile.TemporaryDirectory() as scratch,
    ):
        logged = mlflow.pyfunc.log_model(
            name=tags["job"].replace(":", "").replace(".", "_"),
            python_model=str(isolated(Path(pyfunc.__file__), Path(scratch))),
            artifacts={"model": str(folder)},
            code_paths=[str(copy_package(Path(scratch)))],
            signature=pyfunc.SIGNATURE,
            pip_requirements=[f"{package}=={version(package)}" for package in REQUIREMENTS],
        )
    store.client.set_terminated(run, end_time=before.end_time)  # logging has made it longer than its job
    tags = tags | {FINGERPRINT: card.fingerprint}
    created = store.client.create_model_version(
        name, logged.model_uri, run, tags, description=describe(card), model_id=logged.model_id
    )
    link_logged_model(store, created)
    return created


def link_logged_model(store: Store, version: ModelVersion) -> None:
    """As `mlflow.register_model` does, which cannot give a version its description in the same step."""
    link = json.dumps([{"name": version.name, "version": version.version}])
    store.client.set_logged_model_tags(
        str(version.source).removeprefix("models:/"), {MLFLOW_MODEL_VERSIONS: link}
    )


def describe(card: Card) -> str:
    """Return the model card, in Markdown."""
    settings, weights = card.job["settings"], card.starting_weights
    data = [
        f"- Data: {name}, {about['faces']:,} faces. Licence: {as_code(about['licence'])}."
        for name, about in card.data.items()
    ]
    lines = [
        f"Head pose by {as_code(settings['backbone'])} at {card.crop.size} px, with the representation "
        f"{as_code(settings['representation'])} and the loss {as_code(settings['loss'])}.",
        "",
        f"- Validation: {card.validation_geodesic:.2f}° geodesic error, at epoch {card.epoch}. "
        "The test errors are in the source run.",
        f"- Size: {card.parameters / 1e6:.3f} M parameters, {card.multiply_accumulates / 1e9:.3f} G "
        "multiply-accumulates.",
        *data,
        f"- Starting weights: {as_code(weights['source'])}. Licence: {as_code(weights['licence'])}.",
        "- Face detector: MTCNN. Licence: `MIT`.",
        f"- Input: an encoded image. The model finds each face and crops {card.crop.scale:g} face sizes.",
        f"- Output: a box, three angles and an expected error for each face. {card.convention}",
        f"- Commit: {card.commit or 'none'}.",
        "",
        "The licences of the data and the starting weights may limit the use of this model. "
        "It has been measured only on the test sets of its run.",
    ]
    return "\n".join(lines)


def as_code(text: str) -> str:
    """Keep a user's text from being read as Markdown."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"
