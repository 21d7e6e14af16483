"""Make a job's model folder a version of a registered model."""

import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow
from mlflow.entities.model_registry import ModelVersion

from headpose.card import Card
from headpose.registry import pyfunc
from headpose.registry.store import FINGERPRINT, Store

# All that prediction imports. The package itself travels inside the model, since it is on no index.
REQUIREMENTS = ["mlflow", "numpy", "onnxruntime", "opencv-python-headless", "pandas", "pillow"]


def register(store: Store, name: str, job: str) -> ModelVersion:
    folder, run = store.project.model(job), store.job_run(job).info.run_id
    card = Card.load(folder)
    with mlflow.start_run(run, store.experiment), warnings.catch_warnings(action="ignore"):
        logged = mlflow.pyfunc.log_model(
            name=job,
            python_model=pyfunc.__file__,
            artifacts={"model": str(folder)},
            code_paths=[str(Path(__file__).parents[1])],
            signature=pyfunc.SIGNATURE,
            pip_requirements=[f"{package}=={version(package)}" for package in REQUIREMENTS],
        )
    tags = {FINGERPRINT: card.fingerprint, "job": job}
    return store.client.create_model_version(
        name, logged.model_uri, run, tags, description=describe(card), model_id=logged.model_id
    )


def describe(card: Card) -> str:
    """Return the model card, in Markdown."""
    settings, weights = card.job["settings"], card.starting_weights
    data = [
        f"- Data: {name}, {about['faces']:,} faces. Licence: {code(about['licence'])}."
        for name, about in card.data.items()
    ]
    lines = [
        f"Head pose by {code(settings['backbone'])} at {card.crop.size} px, with the representation "
        f"{code(settings['representation'])} and the loss {code(settings['loss'])}.",
        "",
        f"- Validation: {card.validation_geodesic:.2f}° geodesic error, at epoch {card.epoch}. "
        "The test errors are in the source run.",
        f"- Size: {card.parameters / 1e6:.3f} M parameters, {card.multiply_accumulates / 1e9:.3f} G "
        "multiply-accumulates.",
        *data,
        f"- Starting weights: {code(weights['source'])}. Licence: {code(weights['licence'])}.",
        "- Face detector: MTCNN. Licence: `MIT`.",
        f"- Input: an encoded image. The model finds each face and crops {card.crop.scale:g} face sizes.",
        f"- Output: a box, three angles and an expected error for each face. {card.convention}",
        f"- Commit: {card.commit or 'none'}.",
        "",
        "The licences of the data and the starting weights may limit the use of this model. "
        "It has been measured only on the test sets of its run.",
    ]
    return "\n".join(lines)


def code(text: str) -> str:
    """Keep a user's text from being read as Markdown."""
    return "`" + " ".join(text.replace("`", "'").split()) + "`"
