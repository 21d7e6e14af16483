"""A backbone, its normalisation, its representation and its heads, as one module."""

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from headpose.errors import HeadposeError
from headpose.models import losses
from headpose.models.backbones import classifier, find_backbone, load_backbone
from headpose.models.error_head import ErrorHead
from headpose.models.frame_head import FrameHead, sides_swapped
from headpose.models.representations import REPRESENTATIONS, Representation
from headpose.study.plugins import choose
from headpose.study.settings import Settings


class PoseNetwork(nn.Module):
    """From RGB in 0 to 1, shape (n, 3, size, size), to matrices (n, 3, 3) that may still need the SVD,
    the logarithms of their expected errors (n,) and, if it frames itself, the outputs of `FrameHead`.
    """

    mean: Tensor
    deviation: Tensor
    frontal: Tensor
    mirror_signs: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.image_size, self.mirror_average = settings.image_size, settings.mirror_average
        self.representation = choose("representation", settings.representation, REPRESENTATIONS)
        build = find_backbone(settings.backbone, settings.weights)
        self.backbone = build(len(self.representation.frontal), settings.image_size)
        if settings.weights_file:
            load_backbone(self.backbone, settings.weights_file)
        if (head := classifier(self.backbone)) is not None:
            for parameter in head.parameters():  # so that training starts from a frontal face
                nn.init.normal_(parameter, std=1e-3)
        self.features: list[Tensor] = []  # what the last layers were given
        layers = [
            each
            for each in (self.backbone if head is None else head).modules()
            if isinstance(each, nn.Linear | nn.Conv2d)
        ]
        for layer in layers[-1:] if head is None else layers:
            layer.register_forward_hook(in_float32)
            if head is not None or settings.self_framing:
                layer.register_forward_pre_hook(self.keep_features)

        self.source: dict = getattr(self.backbone, "pretrained_cfg", {})
        constants = {
            "mean": torch.tensor(self.source.get("mean", [0.5] * 3)).view(3, 1, 1),
            "deviation": torch.tensor(self.source.get("std", [0.5] * 3)).view(3, 1, 1),
            "frontal": torch.tensor(self.representation.frontal, dtype=torch.float32),
            "mirror_signs": torch.tensor([[1.0, -1, -1], [-1, 1, 1], [-1, 1, 1]]),  # times R gives F R F
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)
        with torch.no_grad():
            _, features = self.eval().read(self.blank())
        self.error_head = ErrorHead(features.numel())
        self.frame_head = FrameHead(features.numel(), settings.crop) if settings.self_framing else None
        self.train()

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        if self.training or not self.mirror_average:
            return self.estimate(images)
        both = self.estimate(torch.cat([images, images.flip(3)]))
        plain, mirrored = zip(*(each.chunk(2) for each in both), strict=True)
        unmirrored = [mirrored[0] * self.mirror_signs, *mirrored[1:]]
        if self.frame_head is not None:
            unmirrored[2] = sides_swapped(mirrored[2]) * self.mirror_signs[1, :2]
        return tuple((first + second) / 2 for first, second in zip(plain, unmirrored, strict=True))

    def estimate(self, images: Tensor) -> tuple[Tensor, ...]:
        outputs, features = self.read(images)
        with torch.autocast(images.device.type, enabled=False):
            matrices = self.representation.to_matrix(outputs.float() + self.frontal)
            framing = () if self.frame_head is None else self.frame_head(features)
            return matrices, self.error_head(features, matrices), *framing

    def read(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the backbone's outputs and features. One that names no last layer has only its outputs."""
        self.features = []
        outputs = self.backbone((images - self.mean) / self.deviation)
        features, self.features = self.features, []  # or they would keep the step's autograd graph alive
        return outputs, torch.cat(features, dim=1) if features else outputs

    def keep_features(self, layer: nn.Module, inputs: tuple[Tensor]) -> None:
        self.features.append(inputs[0].flatten(1))

    @property
    def heads(self) -> nn.Module:
        """What the network has beside its backbone."""
        return nn.ModuleDict(
            {"error": self.error_head} | ({"frame": self.frame_head} if self.frame_head else {})
        )

    def blank(self) -> Tensor:
        return self.mean.new_zeros(1, 3, self.image_size, self.image_size)

    def count(self) -> tuple[int, int]:
        """Return the backbone's parameters, and its multiply-accumulates for one face."""
        # The plain kernel spells attention out as matrix products, which the counter knows.
        with (
            nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH),
            FlopCounterMode(display=False) as counter,
        ):
            self.eval().backbone(self.blank())
        parameters = sum(parameter.numel() for parameter in self.backbone.parameters())
        return parameters, counter.get_total_flops() // 2 * (1 + self.mirror_average)


def in_float32(layer: nn.Module, inputs: tuple[Tensor], outputs: Tensor) -> Tensor:
    """Repeat a last layer that ran in half precision: in bfloat16, its outputs come in steps of 0.2°."""
    if outputs.dtype == torch.float32:
        return outputs
    with torch.autocast(outputs.device.type, enabled=False):
        return layer.forward(inputs[0].float())


def check_choices(settings: Settings) -> None:
    """Refuse a name that does not exist, and a loss that makes no sense for the representation."""
    find_backbone(settings.backbone, settings.weights)
    choose("loss", settings.loss, losses.LOSSES)
    representation = choose("representation", settings.representation, REPRESENTATIONS)
    if not isinstance(representation, Representation):
        raise HeadposeError(
            f"representation: {settings.representation} is not a Representation. See docs/variants.md."
        )
    pairing = f"loss: {settings.loss} does not go with the representation {settings.representation}"
    if settings.loss in losses.NEEDS_ROTATION and not representation.is_rotation:
        raise HeadposeError(f"{pairing}, whose output is not a rotation. Use l2 or mae_ortho.")
    if settings.loss in losses.NEEDS_FREE_VECTORS and representation.is_rotation:
        raise HeadposeError(f"{pairing}, whose output is orthogonal already. Use `representation: vectors`.")
