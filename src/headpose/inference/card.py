"""The model folder, and the card that says how to use its weights."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from headpose.errors import HeadposeError
from headpose.geometry.crop import Crop
from headpose.geometry.offset import Offset
from headpose.storage.files import digest, file_digest, read_json, write_json

FORMAT, OLDEST = 3, 2
CARD = "card.json"
WEIGHTS = "model.safetensors"
HEADS = "heads.safetensors"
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
    offset: Offset = field(default_factory=Offset)  # to add to the graph's rotations
    study: str | None = None  # of the built-in model: the one that rebuilds it
    origins: dict[str, dict[str, str]] = field(
        default_factory=dict
    )  # what the project's own aliases stood for
    own_cameras: list[dict[str, Any]] = field(default_factory=list)  # of a project that adopted it untrained
    files: dict[str, str] = field(default_factory=dict)  # the first half of each other file's SHA-256
    convention: str = CONVENTION
    format: int = FORMAT

    def save(self, folder: Path) -> None:
        """Write the card last, since it lists the folder's other files."""
        write_json(folder / CARD, asdict(self) | {"files": file_hashes(folder), "format": FORMAT})

    @property
    def cameras(self) -> list[dict[str, Any]]:
        """The `region` and `angles` of each dataset whose camera it serves."""
        real = [about for about in self.data.values() if about["kind"] != "rendered"]
        return self.own_cameras or [about["camera"] for about in real or self.data.values()]

    def verified(self, folder: Path, name: str) -> Path:
        """Return the path of a file that is the one which the card lists."""
        if not (path := folder / name).is_file():
            raise HeadposeError(f"{path} is missing. Copy the model folder again.")
        if name in self.files and file_digest(path) != self.files[name]:
            raise HeadposeError(
                f"{path} is damaged or swapped: {CARD} lists another hash. Copy the model folder again."
            )
        return path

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
            return cls(
                **fields | {"crop": Crop(**fields["crop"]), "offset": Offset(**fields.get("offset", {}))}
            )
        except (ValueError, TypeError, KeyError) as error:
            raise HeadposeError(f"{path} is damaged ({error}). Copy the model folder again.") from None


def file_hashes(folder: Path) -> dict[str, str]:
    return {
        path.name: file_digest(path)
        for path in sorted(folder.glob("[!.]*"))
        if path.is_file() and path.name != CARD
    }


def scored_inputs(folder: Path, manifest: Path) -> list[str]:
    """Return the hashes that tell which model and test faces a job's scores are of."""
    return [file_digest(folder / CARD), file_digest(manifest)]


def model_hash(folder: Path) -> str:
    """Hash all of a model's files. From format 3 on, its card holds the others' hashes."""
    return digest([file_digest(folder / CARD), Card.load(folder).files or file_hashes(folder)])


def network_hash(folder: Path) -> str:
    """Hash its weights and how they are used: what two exports of one training share."""
    card = Card.load(folder)
    used = [card.job["settings"][key] for key in ("representation", "mirror_average")]
    return digest([card.files.get(WEIGHTS) or file_digest(folder / WEIGHTS), asdict(card.crop), used])
