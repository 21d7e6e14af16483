"""The networks that come from timm, which takes seconds to load."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import timm
from timm.models import byobnet
from torch import nn

from headpose.errors import HeadposeError, suggest

WAY_OUT = "Set `weights` to a .safetensors file of its weights, or to `random` to train from scratch."


def check_name(name: str, pretrained: bool, others: Iterable[str]) -> None:
    tagged = timm.list_pretrained()
    if name not in tagged and name not in timm.list_models():
        raise HeadposeError(f'backbone: timm has no "{name}". {suggest(name, [*tagged, *others])}')
    if pretrained and name not in tagged and not timm.is_model_pretrained(name):
        raise HeadposeError(f'backbone: timm has no weights for "{name}". {suggest(name, tagged)} {WAY_OUT}')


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


def repvgg_b1g2(outputs: int, image_size: int) -> nn.Module:
    """Return 6DRepNet's backbone: RepVGG-B1 with two groups in every second layer."""

    def group_size(channels: int, index: int) -> int:
        return channels // 2 if index % 2 else 0

    b1: Any = byobnet.model_cfgs["repvgg_b1"]
    blocks = tuple(replace(block, gs=group_size) for block in b1.blocks)
    network: Any = byobnet.ByobNet(replace(b1, blocks=blocks), num_classes=outputs)
    network.pretrained_cfg = {"mean": timm.data.IMAGENET_DEFAULT_MEAN, "std": timm.data.IMAGENET_DEFAULT_STD}
    return network
