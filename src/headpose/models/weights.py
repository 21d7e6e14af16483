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
    """Build the network, with the weights of a model folder if there is one to start from.

    It then frames itself only if that model does: fine-tuning is too gentle to teach it.
    """
    if start is None:
        return PoseNetwork(settings)
    heads = load_file(start / HEADS) if (start / HEADS).exists() else {}  # format 2 has none
    framing = settings.self_framing and "frame.weight" in heads
    network = PoseNetwork(settings.model_copy(update={"weights": "random", "self_framing": framing}))
    network.backbone.load_state_dict(load_file(start / WEIGHTS))
    ours = network.heads.state_dict()
    network.heads.load_state_dict(
        ours | {key: heads[key] for key in ours if key in heads and heads[key].shape == ours[key].shape}
    )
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
