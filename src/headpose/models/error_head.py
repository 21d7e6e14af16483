"""A small head that learns how wrong the network is. It reads the network, and never changes it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH = 64
FIRST_GUESS = 10.0  # degrees


class ErrorHead(nn.Module):
    """From a face's features and raw matrix to the logarithm of its expected geodesic error in degrees."""

    def __init__(self, features: int) -> None:
        super().__init__()
        self.hidden = nn.Linear(features + 10, WIDTH)
        self.last = nn.Linear(WIDTH, 1)
        nn.init.zeros_(self.last.weight)
        nn.init.constant_(self.last.bias, math.log(FIRST_GUESS))

    def forward(self, features: Tensor, matrices: Tensor) -> Tensor:
        features, entries = features.detach().flatten(1).float(), matrices.detach().flatten(1)
        length = entries.norm(dim=1, keepdim=True) + 1e-6  # an unsure network gives a short matrix
        evidence = [
            F.layer_norm(features, [self.hidden.in_features - 10]) / 4,  # or each of Adam's steps is a leap
            3 * entries / length,
            length.log(),
        ]
        return self.last(F.leaky_relu(self.hidden(torch.cat(evidence, dim=1)), 0.2))[:, 0]

    @torch.no_grad()
    def rescale(self, factor: float) -> None:
        self.last.bias.add_(math.log(factor))


def error_loss(log_expected: Tensor, errors: Tensor) -> Tensor:
    """Return an exponential distribution's negative log-likelihood, which is least at the mean error."""
    return log_expected + errors * torch.exp(-log_expected)
