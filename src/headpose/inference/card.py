"""The model folder, and the card that says how to use its weights."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from headpose.errors import HeadposeError
from headpose.geometry.crop import Crop
from headpose.storage.files import read_json, write_json

FORMAT, OLDEST = 3, 2
CARD = "card.json"
WEIGHTS = "model.safetensors"
GRAPH = "model.onnx"
CONVENTION = (
    "Camera axes: x right, y down, z into the scene. R = Rx(-pitch) Ry(yaw) Rz(roll), in degrees. "
    "Positive yaw points the nose to the image's left, positive pitch up, positive roll is clockwise."
)


@dataclass(frozen=True)
class Card:
    crop: Crop
    normalization: dict[str, list[float]]  # of RGB in 0 to 1; the ONNX graph applies it itself
    job: dict[str, Any]  # protocol, variant, seed and settings
    fingerprint: str  # the key of its training
    commit: str | None
    data: dict[str, dict[str, Any]]  # for each dataset: its hash, kind, licence, camera and number of faces
    starting_weights: dict[str, str]  # source and licence
    parameters: int
    multiply_accumulates: int
    epoch: int
    validation_geodesic: float
    origins: dict[str, dict[str, str]] = field(
        default_factory=dict
    )  # what the project's own aliases stood for
    convention: str = CONVENTION
    format: int = FORMAT

    def save(self, folder: Path) -> None:
        write_json(folder / CARD, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Card":
        path = folder / CARD
        if not path.is_file():
            raise HeadposeError(f"{folder} is not a model folder: it has no {CARD}. Try runs/JOB/model.")
        try:
            fields = read_json(path)
            if not OLDEST <= fields["format"] <= FORMAT:
                remedy = "Upgrade headpose to read it." if fields["format"] > FORMAT else "Train it again."
                raise HeadposeError(f"{path} has format {fields['format']}. {remedy}")
            return cls(**fields | {"crop": Crop(**fields["crop"])})
        except (ValueError, TypeError, KeyError) as error:
            raise HeadposeError(f"{path} is damaged ({error}). Copy the model folder again.") from None
