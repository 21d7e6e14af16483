"""Augmentation of whole batches, on their device. Images are (n, 3, size, size), in 0 to 1."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from headpose.models.geometry import about_axis
from headpose.study.settings import Settings


def as_images(pixels: Tensor) -> Tensor:
    """Return RGB bytes of shape (n, size, size, 3) as images."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def augment(pixels: Tensor, rotations: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    """Return images of the network's size, and their labels, from the wider training crops."""
    images, rotations = move(as_images(pixels), rotations, settings)
    if settings.blur:
        images = blur(images, settings.blur)
    if settings.color:
        images = recolor(images, settings.color)
    if settings.erase:
        images = erase(images, settings.erase)
    return images, rotations


def uniform(like: Tensor, *shape: int) -> Tensor:
    """Return numbers between −1 and 1, of the given shape for each face."""
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1


def chance(like: Tensor, share: float) -> Tensor:
    return torch.rand(len(like), device=like.device) < share


def move(images: Tensor, rotations: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    """Mirror, turn, zoom and shift. One map, A = Rz(turn) · F, moves the image, and the label to A R F."""
    signs = F.pad(
        1.0 - 2 * chance(images, settings.mirror / 2)[:, None, None], (0, 2), value=1.0
    )  # F's diagonal
    turn = about_axis(2, math.radians(settings.turn) * uniform(images)) * signs
    zoom = 1 + settings.zoom * uniform(images, 1, 1)
    shift = 2 * settings.shift * uniform(images, 2, 1)
    size = settings.image_size
    to_source = torch.cat([zoom * turn[:, :2, :2].mT, shift], dim=2) * (size / images.shape[-1])
    grid = F.affine_grid(to_source, [len(images), 3, size, size], align_corners=False)
    return F.grid_sample(images, grid, padding_mode="border", align_corners=False), turn @ rotations * signs


def blur(images: Tensor, share: float) -> Tensor:
    """Blend towards a copy with a third of the resolution."""
    coarse = F.interpolate(F.avg_pool2d(images, 3, ceil_mode=True), images.shape[-2:], mode="bilinear")
    weight = chance(images, share) * (0.7 + 0.3 * uniform(images))
    return images.lerp_(coarse, weight[:, None, None, None])


def recolor(images: Tensor, strength: float) -> Tensor:
    """Change saturation (down to grey), tint, contrast and brightness, as one affine map of RGB."""
    saturation = (1 + 1.3 * strength * uniform(images, 1, 1)).clamp(0, 1.5)
    mix = saturation * torch.eye(3, device=images.device) + (1 - saturation) / 3
    gain = torch.exp(strength * (0.6 * uniform(images, 1, 1) + 0.15 * uniform(images, 3, 1)))
    offset = 0.4 * (1 - gain) + 0.25 * strength * uniform(images, 1, 1)
    return torch.baddbmm(offset, gain * mix, images.flatten(2)).clamp_(0, 1).view(images.shape)


def erase(images: Tensor, share: float) -> Tensor:
    """Cover a rectangle, 15% to 45% of each side, with one colour."""
    steps = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    inside = (steps - 0.8 * uniform(images, 2, 1)).abs() < 0.3 + 0.15 * uniform(images, 2, 1)
    rows, columns = (inside & chance(images, share)[:, None, None]).unbind(1)
    covered = rows[:, None, :, None] & columns[:, None, None, :]
    return torch.where(covered, 0.5 + uniform(images, 3, 1, 1) / 2, images)
