"""Pose a person before a camera and take their pictures."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from headpose.geometry import rotations
from headpose.rendering import photo, skin
from headpose.rendering.light import Lighting, random_lighting
from headpose.rendering.person import Person, landmarks, random_expression, random_person
from headpose.rendering.raster import normals, rasterise
from headpose.rendering.surface import Surface
from headpose.rendering.wear import random_haircut, random_wear

VIEWS_PER_PERSON = 4
SIZE = 128
CANVAS = 160  # drawn larger, then shrunk, for smooth edges
LIMITS = np.array([90, 45, 35])  # of yaw, pitch and roll
NECK = np.array([[0], [-0.9], [-0.3]], np.float32)  # where the head turns on the shoulders
MESH_PITCH = -6  # the label that 300W-LP would give the mesh as it stands


@dataclass(frozen=True)
class View:
    image: np.ndarray  # (SIZE, SIZE, 3), RGB, uint8
    angles: tuple[float, float, float]  # yaw, pitch, roll in degrees
    box: tuple[float, float, float, float]  # x, y, width, height of the landmarks, hidden ones included


@dataclass(frozen=True)
class Camera:
    rotation: np.ndarray  # (3, 3), from the head's frame to the camera's
    target: np.ndarray  # (3, 1), the point of the head's frame at the picture's centre
    distance: float
    zoom: float  # canvas pixels to a decimetre at the target

    def project(self, points: np.ndarray) -> np.ndarray:
        """Return the column, row and depth of points on the canvas. Shape: (3, N)."""
        screen = self.rotation @ (points - self.target)
        screen[:2] = screen[:2] * (self.zoom / (1 + screen[2] / self.distance)) + (CANVAS - 1) / 2
        return screen


def render_person(seed: int, person: int) -> list[View]:
    """Return the views of one person. The same arguments give the same views."""
    rng = np.random.default_rng([seed, person])
    sitter = random_person(rng)
    complexion = skin.random_complexion(rng, sitter)
    return [_render_view(rng, sitter, complexion) for _ in range(VIEWS_PER_PERSON)]


def _render_view(rng: Generator, person: Person, complexion: np.ndarray) -> View:
    """Photograph a person with a random pose, expression, style, light and background."""
    angles = _random_angles(rng)
    rotation = head_to_camera(angles)
    torso = rotation.T @ head_to_camera(rng.normal(np.multiply(angles, [0.55, 0.2, 0.4]), [22, 9, 8]))

    # Half of the sitters look towards the lens, as far as their eyes turn.
    gaze = (rng.normal(0, [0.15, 0.08]) - (rng.random() < 0.5) * rotation[2, :2]).clip(
        [-0.5, -0.3], [0.5, 0.25]
    )
    points = random_expression(rng, person, gaze[1])
    haircut = random_haircut(rng, person)
    texture = skin.random_texture(rng, person, complexion, haircut)
    body = skin.bust_surface(rng, person, points, gaze, texture)

    camera = _frame(rng, rotation, landmarks(points))
    lighting = random_lighting(rng, rotation.T)
    image = photo.backdrop(rng, CANVAS)
    depth = np.full((CANVAS, CANVAS), np.inf, np.float32)
    for surface in [body, *random_wear(rng, person, haircut)]:
        _draw(image, depth, surface, torso, camera, lighting)
    if rng.random() < 0.2:
        photo.occlude(rng, image, skin.skin_colour(rng, person))

    marks = (camera.project(landmarks(points))[:2] + 0.5) * SIZE / CANVAS
    (x, y), (width, height) = marks.min(axis=1).tolist(), np.ptp(marks, axis=1).tolist()
    return View(photo.develop(rng, image, SIZE), angles, (x, y, width, height))


def head_to_camera(angles: ArrayLike) -> np.ndarray:
    """Return the matrix that turns the head's frame into the camera's, at a pose."""
    level = rotations.from_euler([0, -MESH_PITCH, 0]) @ np.diag([1, -1, -1])
    return (rotations.from_euler(angles) @ level).astype(np.float32)


def _random_angles(rng: Generator) -> tuple[float, float, float]:
    yaw = rng.uniform(-90, 90) if rng.random() < 0.55 else rng.normal(0, 22)
    tilt = rng.normal([-4, 0], [13, 10]) if rng.random() < 0.6 else rng.uniform(-LIMITS[1:], LIMITS[1:])
    return tuple(np.clip([yaw, *tilt], -LIMITS, LIMITS).tolist())


def _frame(rng: Generator, rotation: np.ndarray, marks: np.ndarray) -> Camera:
    """Aim at the landmarks' box, and show about twice its size."""
    turned = rotation @ marks
    low, high = turned.min(axis=1, keepdims=True), turned.max(axis=1, keepdims=True)
    zoom = CANVAS / (rng.uniform(1.95, 2.1) * np.sqrt((high - low)[:2].prod()))
    return Camera(rotation, rotation.T @ (low + high) / 2, 1 / rng.uniform(0.005, 0.08), float(zoom))


def _draw(
    image: np.ndarray,
    depth: np.ndarray,
    surface: Surface,
    torso: np.ndarray,
    camera: Camera,
    lighting: Lighting,
) -> None:
    """Add a surface to the image and its depth buffer. `torso` turns the shoulders in the head's frame."""
    points = surface.points + surface.on_torso * (torso @ (surface.points - NECK) + NECK - surface.points)
    diffuse, highlight = lighting.shade(normals(points, surface.quads), surface.exposure)
    vertices = np.vstack(
        [surface.texels, diffuse * surface.tint, highlight * surface.gloss], dtype=np.float32
    )

    fragments = rasterise(camera.project(points), surface.quads, depth)
    values = fragments.interpolate(vertices)
    _, rows, columns = surface.texture.shape
    texel = values[1].astype(np.intp).clip(0, rows - 1) * columns + values[0].astype(np.intp).clip(
        0, columns - 1
    )
    colour = surface.texture.reshape(3, -1).take(texel, axis=1) * values[2:5] + values[5]

    solid: np.ndarray | slice = slice(None)
    if surface.opacity is not None:
        opacity = surface.opacity.take(texel)
        solid = opacity > 0.5
        cover = np.zeros_like(depth)
        cover.ravel()[fragments.pixels] = opacity
        image *= 1 - 0.6 * cv2.blur(cover, (11, 11), anchor=(5, 8)) * np.isfinite(depth)  # a contact shadow
        behind = image.reshape(3, -1).take(fragments.pixels, axis=1)
        colour = behind + (colour - behind) * opacity
    for channel, drawn in zip(image.reshape(3, -1), colour, strict=True):
        channel[fragments.pixels] = drawn
    depth.ravel()[fragments.pixels[solid]] = fragments.depth[solid]
