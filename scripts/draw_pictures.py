"""Draw the docs' pictures of rendered heads: the angle convention, and the built-in model's tracking."""

from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import headpose
from headpose.geometry import rotations
from headpose.inference.drawing import draw_axes
from headpose.rendering.scene import render_pose

IMAGES = Path(__file__).parents[1] / "docs/images"
SEED, PEOPLE = 3, (7, 3, 4)  # none of whom the built-in model has seen
ZOOM, RATE, FRAMES = 1.5, 12.5, 60
POSES = {"0, 0, 0": [0, 0, 0], "yaw +40": [40, 0, 0], "pitch +25": [0, 25, 0], "roll +25": [0, 0, 25]}


def enlarged(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, None, fx=ZOOM, fy=ZOOM, interpolation=cv2.INTER_CUBIC)


def convention() -> None:
    tiles = []
    for caption, angles in POSES.items():
        view = render_pose(SEED, PEOPLE[1], angles)
        draw_axes(image := enlarged(view.image), rotations.from_euler(angles), np.multiply(view.box, ZOOM))
        tile = Image.fromarray(np.pad(image, [(0, 34), (3, 3), (0, 0)], constant_values=255))
        place = tile.width / 2, tile.height - 17
        ImageDraw.Draw(tile).text(place, caption, "black", ImageFont.load_default(18), "mm")
        tiles.append(tile)
    Image.fromarray(np.hstack(tiles)).save(IMAGES / "convention.png", optimize=True)


def tracking() -> None:
    """One head looks about, one turns a full circle, and one nods and leans."""
    tracker, frames = headpose.load().tracker(), []
    for number, phase in enumerate(np.linspace(0, 2 * np.pi, FRAMES, endpoint=False)):
        once, twice = np.sin([phase, 2 * phase])
        poses = [70 * once, 15 * twice, 0], [np.degrees(phase), 0, 0], [-15 * once, 25 * twice, 30 * once]
        frame = np.hstack([render_pose(SEED, *each).image for each in zip(PEOPLE, poses, strict=True)])
        for pose in tracker(frame := enlarged(frame), number / RATE, color="rgb"):
            draw_axes(frame, pose.matrix, pose.box)
        frames.append(Image.fromarray(frame))
    options = {"append_images": frames[1:], "duration": 1000 / RATE, "quality": 55, "method": 6}
    frames[0].save(IMAGES / "tracking.webp", save_all=True, **options)


if __name__ == "__main__":
    convention()
    tracking()
