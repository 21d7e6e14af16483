"""What training leaves for export: the weights, a few facts, and some faces to check the export on."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.torch import load_file, save

from headpose.inference.card import HEADS, WEIGHTS
from headpose.models.network import PoseNetwork
from headpose.storage.files import read_json, write_json
from headpose.study.settings import Settings

FACTS, EXAMPLES = "training.json", "examples.npy"


class Training(NamedTuple):
    fingerprint: str  # the key of its train stage
    commit: str | None
    epoch: int
    validation_geodesic: float
    offset: dict[str, list[float]]


def starting_network(settings: Settings, start: Path | None) -> PoseNetwork:
    """Build the network, with the weights of a model folder if there is one to start from."""
    if start is None:
        return PoseNetwork(settings)
    network = PoseNetwork(settings.model_copy(update={"weights": "random"}))
    network.backbone.load_state_dict(load_file(start / WEIGHTS))
    if (start / HEADS).exists():  # format 2 has none, and only one of the two may frame itself
        stored, ours = load_file(start / HEADS), network.heads.state_dict()
        network.heads.load_state_dict({key: stored.get(key, value) for key, value in ours.items()})
    return network


def save_weights(folder: Path, network: PoseNetwork, facts: Training, examples: np.ndarray) -> None:
    write_json(folder / FACTS, facts._asdict())
    for file, part in (WEIGHTS, network.backbone), (HEADS, network.heads):
        (folder / file).write_bytes(
            save({key: value.contiguous() for key, value in part.state_dict().items()})
        )
    np.save(folder / EXAMPLES, examples)


def load_weights(folder: Path, settings: Settings) -> tuple[PoseNetwork, Training, np.ndarray]:
    return (
        starting_network(settings, folder),
        Training(**read_json(folder / FACTS)),
        np.load(folder / EXAMPLES),
    )
