"""Networks from (n, 3, size, size) images to (n, outputs), and their starting weights."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import timm
from safetensors import SafetensorError
from safetensors.torch import load_file
from timm.models import byobnet
from torch import nn

from headpose.errors import HeadposeError, suggest
from headpose.models.lwposr import LwPosr
from headpose.study.plugins import choose, plugin_file

Backbone = Callable[[int, int], nn.Module]  # from the number of outputs and the image size

WAY_OUT = "Set `weights` to a .safetensors file of its weights, or to `random` to train from scratch."


def repvgg_b1g2(outputs: int, image_size: int) -> nn.Module:
    """Return 6DRepNet's backbone: RepVGG-B1 with two groups in every second layer."""

    def group_size(channels: int, index: int) -> int:
        return channels // 2 if index % 2 else 0

    b1: Any = byobnet.model_cfgs["repvgg_b1"]
    blocks = tuple(replace(block, gs=group_size) for block in b1.blocks)
    network: Any = byobnet.ByobNet(replace(b1, blocks=blocks), num_classes=outputs)
    network.pretrained_cfg = {"mean": timm.data.IMAGENET_DEFAULT_MEAN, "std": timm.data.IMAGENET_DEFAULT_STD}
    return network


BACKBONES: dict[str, Backbone] = {"lwposr": LwPosr, "repvgg_b1g2": repvgg_b1g2}


def find_backbone(name: str, weights: str) -> Backbone:
    """Return the function that builds a backbone, or say why there is none. Downloads nothing."""
    if name in BACKBONES or plugin_file(name):
        if weights == "pretrained" and name == "repvgg_b1g2":
            raise HeadposeError(f"weights: there is no download for {name}. {WAY_OUT}")
        return choose("backbone", name, BACKBONES)
    tagged = timm.list_pretrained()
    if name not in tagged and name not in timm.list_models():
        raise HeadposeError(f'backbone: timm has no "{name}". {suggest(name, [*tagged, *BACKBONES])}')
    if weights == "pretrained" and name not in tagged and not timm.is_model_pretrained(name):
        raise HeadposeError(f'backbone: timm has no weights for "{name}". {suggest(name, tagged)} {WAY_OUT}')
    return partial(from_timm, name, weights == "pretrained")


def from_timm(name: str, pretrained: bool, outputs: int, image_size: int) -> nn.Module:
    fixed_size = getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False)
    options: dict[str, Any] = {"img_size": image_size} if fixed_size else {}
    try:
        return timm.create_model(name, pretrained=pretrained, num_classes=outputs, **options)
    except Exception as error:
        if not pretrained:
            raise
        cause = str(error).strip().partition("\n")[0]
        raise HeadposeError(f"The weights of {name} could not be downloaded ({cause}). {WAY_OUT}") from None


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
