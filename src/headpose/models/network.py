"""A backbone, its normalisation and its representation, as one module."""

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from headpose.config import Settings
from headpose.errors import HeadposeError
from headpose.models import losses
from headpose.models.backbones import classifier, find_backbone, load_weights
from headpose.models.representations import REPRESENTATIONS, Representation
from headpose.plugins import choose


class PoseNetwork(nn.Module):
    """From RGB in 0 to 1, shape (n, 3, size, size), to matrices (n, 3, 3) that may still need the SVD."""

    mean: Tensor
    deviation: Tensor
    frontal: Tensor

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.image_size = settings.image_size
        self.representation = choose("representation", settings.representation, REPRESENTATIONS)
        build = find_backbone(settings.backbone, settings.weights)
        self.backbone = build(len(self.representation.frontal), settings.image_size)
        if settings.weights_file:
            load_weights(self.backbone, settings.weights_file)
        if (head := classifier(self.backbone)) is not None:
            for parameter in head.parameters():  # so that training starts from a frontal face
                nn.init.normal_(parameter, std=1e-3)

        self.source: dict = getattr(self.backbone, "pretrained_cfg", {})
        constants = {
            "mean": torch.tensor(self.source.get("mean", [0.5] * 3)).view(3, 1, 1),
            "deviation": torch.tensor(self.source.get("std", [0.5] * 3)).view(3, 1, 1),
            "frontal": torch.tensor(self.representation.frontal, dtype=torch.float32),
        }
        for name, value in constants.items():
            self.register_buffer(name, value, persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.backbone((images - self.mean) / self.deviation)
        with torch.autocast(images.device.type, enabled=False):
            return self.representation.to_matrix(outputs.float() + self.frontal)

    def count(self) -> tuple[int, int]:
        """Return the number of parameters, and of multiply-accumulates for one face."""
        face = self.mean.new_zeros(1, 3, self.image_size, self.image_size)
        # The plain kernel spells attention out as matrix products, which the counter knows.
        with (
            nn.attention.sdpa_kernel(nn.attention.SDPBackend.MATH),
            FlopCounterMode(display=False) as counter,
        ):
            self.eval().backbone(face)
        return sum(parameter.numel() for parameter in self.parameters()), counter.get_total_flops() // 2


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
