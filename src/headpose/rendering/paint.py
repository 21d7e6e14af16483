"""Colours, noise and soft masks: the tools that textures are painted with."""

from bisect import bisect
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from string import ascii_letters, digits

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

NOISE_SIZE = 512
LINEAR = (np.arange(256, dtype=np.float32) / 255) ** 2.2
LETTERS = list(ascii_letters + digits)


def linear(rgb: ArrayLike) -> np.ndarray:
    """Turn an 8-bit colour into linear light. Shape: (..., 3) → (..., 3, 1, 1)."""
    return (np.asarray(rgb, np.float32)[..., None, None] / 255) ** 2.2


def shade_of(rng: Generator, palette: ArrayLike, position: float) -> np.ndarray:
    """Return a colour near `position`, from 0 to 1, along a palette of 8-bit colours."""
    colours = np.array(palette)
    nearness = (1 - np.abs(np.arange(len(colours)) - position * (len(colours) - 1))).clip(0)
    return linear(nearness @ colours * rng.normal(1, 0.018, 3))


def from_bytes(picture: np.ndarray) -> np.ndarray:
    """Turn an 8-bit picture into linear light. Shape: (H, W, 3) → (3, H, W)."""
    return np.array([cv2.LUT(channel, LINEAR) for channel in cv2.split(picture)])


def filled(shape: tuple[int, ...], rgb: np.ndarray) -> np.ndarray:
    """Return an 8-bit picture of one colour. Shape: (H, W, 3)."""
    return np.tile(rgb.astype(np.uint8), (1, shape[1], 1)).repeat(shape[0], axis=0)


def any_rgb(rng: Generator, *count: int) -> np.ndarray:
    """Return random 8-bit colours. Most are muted, as in photographs. Shape: (*count, 3)."""
    grey, vividness = rng.random((2, *count, 1))
    hue = rng.normal([0.25, 0], [0.7, 0.3], (*count, 2)) @ [
        [0.7, -0.05, -0.8],
        [0.5, -0.8, 0.5],
    ]  # most are warm or cold
    return ((12 + 225 * grey) * np.exp(1.3 * vividness**2 * (hue - hue.max(axis=-1, keepdims=True)))).clip(
        0, 255
    )


def any_colour(rng: Generator) -> np.ndarray:
    """Return a random colour in linear light. Shape: (3, 1, 1)."""
    return linear(any_rgb(rng))


def any_side(rng: Generator) -> int:
    return 1 if rng.random() < 0.5 else -1


def plain(colour: np.ndarray) -> np.ndarray:
    """Return a texture of one colour."""
    return np.tile(colour, (1, 2, 2))


def pick[T](rng: Generator, table: Sequence[tuple[float, T]]) -> T:
    """Choose from a table of shares and items."""
    ends = list(accumulate(share for share, _ in table))
    return table[bisect(ends, rng.random() * ends[-1])][1]


def noise(rng: Generator, shape: tuple[int, ...], width: float, height: float | None = None) -> np.ndarray:
    """Return smooth noise of deviation 1, whose grains have about this size in texels."""
    return _cut(rng, _noise_sheet(width, height or width), shape)


def fractal(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Return noise of deviation 1 with grains of every size, as in a photograph."""
    return _cut(rng, _fractal_sheet(), shape)


def bent(rng: Generator, picture: np.ndarray) -> np.ndarray:
    """Bend the straight lines of a picture. Shape: (H, W, 3)."""
    shape, reach = picture.shape[:2], 0.5 + 6 * rng.random() ** 2
    row, column = (place + reach * noise(rng, shape, 32) for place in np.indices(shape, np.float32))
    return cv2.remap(picture, column, row, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def lettering(rng: Generator, canvas: np.ndarray, rgb: np.ndarray) -> None:
    """Write lines of random letters on an 8-bit picture."""
    scale, (left, top) = rng.uniform(0.3, 1.5), rng.uniform(-0.1, 0.6, 2) * canvas.shape[1::-1]
    for line in range(rng.integers(1, 4)):
        text, place = "".join(rng.choice(LETTERS, 9)), (int(left), int(top + 28 * scale * line))
        cv2.putText(canvas, text, place, int(rng.integers(5)), scale, rgb.tolist(), int(1 + 2 * scale))


def ramp(values: np.ndarray, zero: float, one: float) -> np.ndarray:
    """Return 0 at `zero`, 1 at `one`, and a straight line between."""
    line = (values - np.float32(zero)) * np.float32(1 / (one - zero))
    return line.clip(0, 1, out=line)


def coat(image: np.ndarray, colour: np.ndarray, opacity: np.ndarray) -> None:
    """Paint over an image, in place."""
    image += (colour - image) * opacity


def fabric(rng: Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Return cloth with folds: plain, striped, checked, blotched or printed. Shape: (3, H, W)."""
    ground, ink = any_rgb(rng, 2) * pick(rng, [(0.87, 1.0), (0.13, 0.3)])
    canvas = filled(shape, ground)
    pattern = pick(rng, [(0.55, ""), (0.07, "-"), (0.05, "|"), (0.08, "-|"), (0.15, "*"), (0.1, "a")])
    period, share = rng.uniform(4, 24), rng.uniform(0.15, 0.5)
    if "-" in pattern:
        canvas[np.arange(shape[0]) / period % 1 < share] = ink
    if "|" in pattern:
        stripes = np.arange(shape[1]) / period % 1 < share
        canvas[:, stripes] = 0.4 * canvas[:, stripes] + 0.6 * ink
    if pattern == "*":
        canvas[noise(rng, shape, int(rng.choice([3, 6, 12, 24]))) > 2 * share] = ink
    if pattern == "a":
        lettering(rng, canvas, 255 - ground)
    if pattern:
        canvas = bent(rng, canvas)
    folds = np.abs(noise(rng, shape, *pick(rng, [(2, (12, 48)), (1, (48, 12)), (1, (24, 24))])))
    weave = 0.15 * rng.random() * noise(rng, shape, 1.5) + 0.15 * noise(rng, shape, 6, 16)
    return from_bytes(canvas) * np.exp(weave + rng.uniform(0.1, 0.9) * (0.7 - folds))


def _cut(rng: Generator, sheet: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    top, left = (int(rng.random() * (NOISE_SIZE - side)) for side in shape)
    return sheet[top : top + shape[0], left : left + shape[1]]


@cache
def _fractal_sheet() -> np.ndarray:
    return np.sum([_noise_sheet(width, width) for width in (1.5, 3, 6, 12, 32)], axis=0) * 0.45


@cache
def _noise_sheet(width: float, height: float) -> np.ndarray:
    grains = np.random.default_rng(0).standard_normal((int(NOISE_SIZE / height), int(NOISE_SIZE / width)))
    sheet = cv2.resize(grains.astype(np.float32), (NOISE_SIZE, NOISE_SIZE), interpolation=cv2.INTER_CUBIC)
    return sheet / sheet.std()
