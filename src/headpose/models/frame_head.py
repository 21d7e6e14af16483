"""The head of a self-framing network: where the face's landmarks are, and whether a head is there."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from headpose.geometry.crop import Crop, Window, bounds
from headpose.geometry.face import LANDMARKS, MEAN_FACE, SIDE_POINTS

LANDMARK_WEIGHT, PRESENCE_WEIGHT = 1.0, 0.1  # beside a pose loss in radians


class FrameHead(nn.Linear):
    """From features to landmarks (n, LANDMARKS, 2), from −1 to 1 across the crop, and presence logits."""

    def __init__(self, features: int, crop: Crop) -> None:
        super().__init__(features, 2 * LANDMARKS + 1)
        frontal = crop.from_image(MEAN_FACE[:, :2], Window.of(bounds(MEAN_FACE[:, :2])))
        nn.init.zeros_(self.weight)
        self.bias.data = torch.tensor([*frontal.flat, 2.0], dtype=torch.float32)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        outputs = super().forward(features.float())
        return outputs[:, :-1].reshape(-1, LANDMARKS, 2), outputs[:, -1]


def sides_swapped(landmarks: Tensor) -> Tensor:
    """Exchange the landmarks of the left and the right, as a mirror does."""
    right, left = landmarks[:, :SIDE_POINTS], landmarks[:, SIDE_POINTS : 2 * SIDE_POINTS]
    return torch.cat([left, right, landmarks[:, 2 * SIDE_POINTS :]], dim=1)


def frame_loss(landmarks: Tensor, logits: Tensor, true: Tensor, present: Tensor) -> Tensor:
    """Return a value for each image (n,)."""
    misplaced = present * (landmarks - true).abs().mean(dim=(1, 2))
    mistaken = F.binary_cross_entropy_with_logits(logits, present, reduction="none")
    return LANDMARK_WEIGHT * misplaced + PRESENCE_WEIGHT * mistaken
