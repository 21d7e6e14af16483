"""What training leaves for export: the weights, a few facts, and some faces to check the export on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.torch import load_file, save

from headpose.models.network import PoseNetwork
from headpose.storage.files import read_json, write_json
from headpose.study.settings import Settings

BACKBONE, ERROR_HEAD = "model.safetensors", "error_head.safetensors"  # the first is a model folder's too
FACTS, EXAMPLES = "training.json", "examples.npy"


class Training(NamedTuple):
    fingerprint: str  # the key of its train stage
    commit: str | None
    epoch: int
    validation_geodesic: float


def starting_network(settings: Settings, start: Path | None) -> PoseNetwork:
    """Build the network, with the backbone of a model folder if there is one to start from."""
    if start is None:
        return PoseNetwork(settings)
    network = PoseNetwork(settings.model_copy(update={"weights": "random"}))
    network.backbone.load_state_dict(load_file(start / BACKBONE))
    return network


def save_weights(folder: Path, network: PoseNetwork, facts: Training, examples: np.ndarray) -> None:
    write_json(folder / FACTS, facts._asdict())
    for file, part in (BACKBONE, network.backbone), (ERROR_HEAD, network.error_head):
        (folder / file).write_bytes(
            save({key: value.contiguous() for key, value in part.state_dict().items()})
        )
    np.save(folder / EXAMPLES, examples)


def load_weights(folder: Path, settings: Settings) -> tuple[PoseNetwork, Training, np.ndarray]:
    network = starting_network(settings, folder)
    network.error_head.load_state_dict(load_file(folder / ERROR_HEAD))
    return network, Training(**read_json(folder / FACTS)), np.load(folder / EXAMPLES)
