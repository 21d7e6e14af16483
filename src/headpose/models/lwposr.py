"""LwPosr (Dhingra, 2022): two streams of separable convolutions and encoders, fused at three stages."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

WIDTH, HEADS, FEED_FORWARD, LAYERS = 32, 8, 64, 3
STAGE_WEIGHTS = (0.5, 0.5, 2.0)
FEW_TOKENS = 256  # whose attention weights fit in memory

Layer = Callable[..., nn.Module]


def sine_embedding(height: int, width: int, channels: int) -> Tensor:
    """Return sin and cos of 2πp / (size · 10000^(2s / (C/2))): C/2 channels for y, then C/2 for x.

    Shape: (height · width, channels).
    """
    half = channels // 2
    periods = 10_000 ** (torch.arange(0, half, 2) / half)

    def along(size: int) -> Tensor:
        phase = 2 * torch.pi * torch.arange(size)[:, None] / (size * periods)
        return torch.stack([phase.sin(), phase.cos()], dim=-1).flatten(1)

    rows, columns = along(height)[:, None], along(width)[None]
    return torch.cat(torch.broadcast_tensors(rows, columns), dim=-1).flatten(0, 1)


class EncoderLayer(nn.Module):
    """A post-norm layer, in which only the queries and keys see the position."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(WIDTH, HEADS, batch_first=True)
        self.feed_forward = nn.Sequential(
            nn.Linear(WIDTH, FEED_FORWARD), nn.ReLU(), nn.Linear(FEED_FORWARD, WIDTH)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, tokens: Tensor, position: Tensor) -> Tensor:
        placed = tokens + position
        # In a CPU's bfloat16, the products that give the weights are twice as quick as the fused kernel.
        is_plain = torch.is_autocast_enabled("cpu") and tokens.shape[1] <= FEW_TOKENS
        attended, _ = self.attention(
            placed, placed, tokens, need_weights=is_plain, average_attn_weights=False
        )
        tokens = self.first_norm(tokens + attended)
        return self.second_norm(tokens + self.feed_forward(tokens))


class Encoder(nn.Module):
    """Encoder layers over the pixels of a square feature map."""

    position: Tensor

    def __init__(self, side: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(EncoderLayer() for _ in range(LAYERS))
        self.register_buffer("position", sine_embedding(side, side, WIDTH), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        tokens = features.flatten(2).transpose(1, 2)
        for layer in self.layers:
            tokens = layer(tokens, self.position)
        return tokens.transpose(1, 2).reshape(features.shape)


def stream(side: int, activation: Layer, pool: Layer) -> nn.ModuleList:
    def separable(inputs: int = WIDTH, outputs: int = WIDTH) -> nn.Module:
        return nn.Sequential(
            nn.Conv2d(inputs, inputs, 3, padding=1, groups=inputs, bias=False),
            nn.Conv2d(inputs, outputs, 1, bias=False),
            nn.BatchNorm2d(outputs),
            activation(),
        )

    return nn.ModuleList(
        [
            nn.Sequential(separable(3, 16), pool(2), separable(16), separable(), pool(2)),
            nn.Sequential(separable(), separable(), Encoder(side // 4), pool(2)),
            nn.Sequential(separable(), separable(), Encoder(side // 8)),
        ]
    )


class LwPosr(nn.Module):
    def __init__(self, outputs: int, image_size: int) -> None:
        super().__init__()
        self.sharp = stream(image_size, nn.ReLU, nn.MaxPool2d)
        self.smooth = stream(image_size, nn.Tanh, nn.AvgPool2d)
        self.heads = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(WIDTH, 16, 1),
                nn.AvgPool2d(pooling),  # every stage is read at the last one's resolution
                nn.Flatten(),
                nn.Linear(16 * (image_size // 8) ** 2, outputs),
            )
            for pooling in (2, 1, 1)
        )

    def forward(self, images: Tensor) -> Tensor:
        first, second, estimates = images, images, []
        for sharp, smooth, head, weight in zip(
            self.sharp, self.smooth, self.heads, STAGE_WEIGHTS, strict=True
        ):
            first, second = sharp(first), smooth(second)
            estimates.append(weight * head(first * second))
        return torch.stack(estimates).sum(dim=0) / sum(STAGE_WEIGHTS)

    def get_classifier(self) -> nn.Module:
        return nn.ModuleList(layer for layer in self.heads.modules() if isinstance(layer, nn.Linear))
