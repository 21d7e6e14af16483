"""What a job inherits from other models: weights from `init_from`, and labels from `teacher`."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
from safetensors.torch import load_file

from headpose import rotations
from headpose.card import WEIGHTS, Card
from headpose.config import Settings
from headpose.evaluation.scoring import Scorer
from headpose.models.network import PoseNetwork
from headpose.training.faces import Decoded


def starting_network(settings: Settings, start: Path | None) -> PoseNetwork:
    if start is None:
        return PoseNetwork(settings)
    network = PoseNetwork(settings.model_copy(update={"weights": "random"}))
    network.backbone.load_state_dict(load_file(start / WEIGHTS))
    return network


def taught(faces: Decoded, teacher: Path, prepared: Path, labels: pd.DataFrame) -> Decoded:
    """Move each label halfway to the teacher's answer. It is asked once, on its own crop."""
    answers = Scorer(teacher).estimate(prepared, labels).rotations
    return replace(faces, rotations=rotations.project(faces.rotations + answers))


def describe_origin(network: PoseNetwork, settings: Settings, models: dict[str, Path]) -> dict[str, str]:
    """Return where the network's first knowledge comes from, and every licence that comes with it."""
    origins = [describe_model(folder, key) for key, folder in models.items()]
    if "init_from" not in models:
        origins.insert(0, describe_weights(network, settings))
    sources, licences = zip(*origins, strict=True)
    return {"source": ", ".join(sources), "licence": "; ".join(licences)}


def describe_model(folder: Path, key: str) -> tuple[str, str]:
    card = Card.load(folder)
    licences = dict.fromkeys(each["licence"] for each in [card.starting_weights, *card.data.values()])
    return "taught by " * (key == "teacher") + f"headpose model {card.fingerprint}", "; ".join(licences)


def describe_weights(network: PoseNetwork, settings: Settings) -> tuple[str, str]:
    if settings.weights_file:
        return Path(settings.weights_file).name, "not stated"
    if settings.weights == "pretrained" and (source := network.source.get("hf_hub_id")):
        return f"huggingface.co/{source}", network.source.get("license", "not stated")
    return "the network's own initialisation", "none"
