"""The registered model: encoded images in, a row for each face out. MLflow stores this file as source."""

from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.models import ModelSignature, set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema

from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.inference.estimator import Estimator

FIGURES = [*AXES, "expected_error", "confidence"]
HEAD = ["head_x", "head_y", "head_z"]
SIGNATURE = ModelSignature(
    inputs=Schema([ColSpec("binary", "image"), *(ColSpec("double", name, required=False) for name in BOX)]),
    outputs=Schema(
        [
            ColSpec("long", "image"),
            *(ColSpec("double", name) for name in BOX + FIGURES),
            *(ColSpec("double", name, required=False) for name in HEAD),
        ]
    ),
    params=ParamSchema(
        [ParamSpec("cropped", "boolean", False), ParamSpec("fov", "double", 0.0)]
    ),  # 0: unknown
)


class HeadPoseModel(PythonModel):
    _skip_type_hint_validation = True  # the signature is the contract

    def load_context(self, context: PythonModelContext) -> None:
        self.estimator = Estimator(Path(context.artifacts["model"]))

    def predict(self, context: Any, model_input: pd.DataFrame, params: dict | None = None) -> pd.DataFrame:
        """`image` in the output is the position of the input row that the face is from."""
        cropped, fov = (params or {}).get("cropped", False), (params or {}).get("fov") or None
        rows, figures = [], FIGURES + (HEAD if fov else [])
        boxes = model_input.reindex(columns=BOX).to_numpy(float)
        for number, (image, box) in enumerate(zip(model_input["image"], boxes, strict=True)):
            try:
                poses = self.estimator(
                    bytes(image), boxes=None if pd.isna(box).all() else box, cropped=cropped, fov=fov
                )
            except (ValueError, TypeError) as error:
                raise MlflowException.invalid_parameter_value(f"Image {number}: {error}") from None
            rows += [(number, *pose.box, *(getattr(pose, name) for name in figures)) for pose in poses]
        return pd.DataFrame(rows, columns=["image", *BOX, *figures], dtype=float).astype({"image": int})


set_model(HeadPoseModel())
