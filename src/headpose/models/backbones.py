"""Networks from (n, 3, size, size) images to (n, outputs), and their starting weights."""

import re
from collections.abc import Callable
from functools import partial

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from headpose.errors import HeadposeError
from headpose.models.lwposr import LwPosr
from headpose.study.plugins import choose, plugin_file

Backbone = Callable[[int, int], nn.Module]  # from the number of outputs and the image size


def repvgg_b1g2(outputs: int, image_size: int) -> nn.Module:
    from headpose.models import timm_backbones

    return timm_backbones.repvgg_b1g2(outputs, image_size)


BACKBONES: dict[str, Backbone] = {"lwposr": LwPosr, "repvgg_b1g2": repvgg_b1g2}


def find_backbone(name: str, weights: str) -> Backbone:
    """Return the function that builds a backbone, or say why there is none. Downloads nothing."""
    if plugin_file(name) or (name in BACKBONES and name != "repvgg_b1g2"):
        return choose("backbone", name, BACKBONES)
    from headpose.models.timm_backbones import WAY_OUT, check_name, from_timm

    if name in BACKBONES:
        if weights == "pretrained":
            raise HeadposeError(f"weights: there is no download for {name}. {WAY_OUT}")
        return BACKBONES[name]
    check_name(name, weights == "pretrained", BACKBONES)
    return partial(from_timm, name, weights == "pretrained")


def classifier(backbone: nn.Module) -> nn.Module | None:
    """Return the last layer, of a network that names it as timm's do."""
    getter: Callable[[], nn.Module | None] = getattr(backbone, "get_classifier", lambda: None)
    return getter()


def load_backbone(backbone: nn.Module, file: str) -> None:
    """Load a safetensors file into all but the last layer."""
    try:
        stored = {timm_key(key): value for key, value in load_file(file).items()}
    except SafetensorError as error:
        raise HeadposeError(
            f"{file} is not a safetensors file ({error}). Pickles are never loaded."
        ) from None
    last = classifier(backbone)
    head = {id(parameter) for parameter in last.parameters()} if last is not None else set()
    needed = {
        key: value
        for key, value in backbone.state_dict(keep_vars=True).items()
        if id(value) not in head and not key.endswith("num_batches_tracked")
    }
    if wrong := [
        key for key, value in needed.items() if key not in stored or stored[key].shape != value.shape
    ]:
        raise HeadposeError(
            f"{file} does not fit this backbone: {len(wrong)} tensors are missing or have another shape, "
            f"such as {wrong[0]}."
        )
    backbone.load_state_dict({key: stored[key] for key in needed}, strict=False)


def timm_key(key: str) -> str:
    """Rename a tensor of the RepVGG authors' files as timm names it. Other names pass."""
    if ".rbr_" not in key:
        return key
    key = re.sub(r"^stage(\d)", lambda stage: f"stages.{int(stage[1]) - 1}" if int(stage[1]) else "stem", key)
    return (
        key.replace("rbr_dense", "conv_kxk")
        .replace("rbr_1x1", "conv_1x1")
        .replace("rbr_identity", "identity")
    )
