"""Train, compare and ship head-pose models."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from headpose.inference.estimator import Estimator


def load(model: str | Path = "builtin") -> "Estimator":
    """Load the built-in model, a model folder, or an MLflow URI such as `models:/headpose-demo@champion`."""
    from headpose.inference.estimator import Estimator
    from headpose.registry.uris import kept_model_folder

    with kept_model_folder(model) as folder:
        return Estimator(folder)
