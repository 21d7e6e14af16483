"""Augmentation of whole batches, on their device. Images are (n, 3, size, size), in 0 to 1."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from headpose.geometry.face import widening
from headpose.models.frame_head import sides_swapped
from headpose.models.geometry import about_axis
from headpose.study.settings import ROUGHEST, Settings
from headpose.training.batch import Batch

EMPTY_EVERY = 16  # images of a self-framing network's batch, of which one has no head
CUT_OFF = 0.25  # the share of its images that reach beyond the picture


def as_images(pixels: Tensor) -> Tensor:
    """Return RGB bytes of shape (n, size, size, 3) as images."""
    return pixels.permute(0, 3, 1, 2).float().div_(255)


def augment(batch: Batch, settings: Settings, empty: Tensor | None = None) -> Batch:
    """Return images of the network's size, from the wider training crops. `empty` are crops of no head."""
    batch = move(batch if empty is None else with_empty(batch, empty), settings)
    images = batch.images
    if settings.blur:
        images = blur(images, settings.blur)
    if settings.color:
        images = recolor(images, settings.color)
    if settings.erase:
        images = erase(images, settings.erase)
    return batch._replace(images=images if batch.landmarks is None else cut_off(images))


def uniform(like: Tensor, *shape: int) -> Tensor:
    """Return numbers between −1 and 1, of the given shape for each face."""
    return torch.rand(len(like), *shape, device=like.device) * 2 - 1


def chance(like: Tensor, share: float) -> Tensor:
    return torch.rand(len(like), device=like.device) < share


def with_empty(batch: Batch, empty: Tensor) -> Batch:
    pixels, present = batch.images.clone(), torch.ones_like(batch.rotations[:, 0, 0])
    slots = slice(EMPTY_EVERY - 1, None, EMPTY_EVERY)
    pixels[slots] = empty[torch.randint(len(empty), [len(pixels[slots])], device=empty.device)]
    present[slots].zero_()
    return batch._replace(images=pixels, present=present)


def move(batch: Batch, settings: Settings) -> Batch:
    """Mirror, turn, zoom and shift. One map, A = Rz(turn) · F, moves the image, and the label to A R F."""
    images, size = as_images(batch.images), settings.image_size
    mirrored = chance(images, settings.mirror / 2)[:, None, None]
    signs = F.pad(1.0 - 2 * mirrored, (0, 2), value=1.0)  # F's diagonal
    turn = about_axis(2, math.radians(settings.turn) * uniform(images)) * signs
    in_plane, landmarks = turn[:, :2, :2], batch.landmarks
    zoom, shift = settings.zoom * uniform(images, 1, 1), 2 * settings.shift * uniform(images, 1, 2)
    if landmarks is None:
        half = size / images.shape[-1] * (1 + zoom)
        centre = size / images.shape[-1] * shift
    else:
        landmarks = torch.where(mirrored, sides_swapped(landmarks), landmarks) @ in_plane.mT
        # Its own windows are nearly right, and a detector's or a user's can be far off.
        roughness = ROUGHEST * (0.25 + 0.75 * uniform(images, 1, 1).square())
        centre, half = window_around(landmarks, batch.rotations, settings)
        centre, half = centre + half * roughness * shift, half * (1 + roughness * zoom)
        landmarks = (landmarks - centre) / half
    steps = torch.linspace(1 / size - 1, 1 - 1 / size, size, device=images.device)
    across, down = in_plane[:, None, None].unbind(3)  # where the crop's axes lie in the source
    x, y = (centre + half * steps[:, None]).unbind(2)
    grid = x[:, None, :, None] * across + y[:, :, None, None] * down
    images = F.grid_sample(images, grid, padding_mode="border", align_corners=False)
    return Batch(images, turn @ batch.rotations * signs, landmarks, batch.present)


def window_around(landmarks: Tensor, rotations: Tensor, settings: Settings) -> tuple[Tensor, Tensor]:
    """Return the centre (n, 1, 2) and half the side (n, 1, 1) of the crop that prediction would cut."""
    low, high = landmarks.aminmax(dim=1, keepdim=True)
    size = (high - low).prod(dim=2, keepdim=True).sqrt() * widening(rotations[:, 2:, 2:])
    return (low + high) / 2 - F.pad(settings.crop_lift * size, (1, 0)), settings.crop_scale * size / 2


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
    covered = rectangles(inside & chance(images, share)[:, None, None])
    return torch.where(covered, 0.5 + uniform(images, 3, 1, 1) / 2, images)


def cut_off(images: Tensor) -> Tensor:
    """Blacken what lies beyond a picture's edges: all round a tight crop, or across one side of the face."""
    steps = torch.linspace(-1, 1, images.shape[-1], device=images.device)
    tight = 0.8 + 0.15 * uniform(images, 1, 1) + 0.2 * uniform(images, 4, 1)
    at_edge = 2 + 1.9 * uniform(images, 4, 1)
    near, far = torch.where(chance(images, 0.5)[:, None, None], tight, at_edge).chunk(2, dim=1)
    return images * rectangles((-near < steps) & (steps < far) | ~chance(images, CUT_OFF)[:, None, None])


def rectangles(spans: Tensor) -> Tensor:
    """Return masks (n, 1, size, size) from their rows and columns (n, 2, size)."""
    rows, columns = spans.unbind(1)
    return rows[:, None, :, None] & columns[:, None, None, :]
