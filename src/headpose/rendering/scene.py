"""Pose a person before a camera and take their pictures."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from headpose.geometry import rotations
from headpose.geometry.crop import bounds
from headpose.rendering import photo, skin
from headpose.rendering.backdrop import backdrop
from headpose.rendering.light import Lighting, random_lighting
from headpose.rendering.paint import fabric, shade_of
from headpose.rendering.person import Person, landmarks, random_expression, random_person
from headpose.rendering.poses import Pose, Turns, random_pose, upright_pose
from headpose.rendering.raster import normals, rasterise
from headpose.rendering.surface import Surface
from headpose.rendering.wear import random_haircut, random_wear

VIEWS_PER_PERSON = 4
SIZE = 160
CANVAS = 192  # drawn larger, then shrunk, for smooth edges
NECK = np.array([[0], [-0.9], [-0.3]], np.float32)  # where the head turns on the shoulders
MESH_PITCH = -6  # the label that 300W-LP would give the mesh as it stands
LEVEL = rotations.from_euler([0, -MESH_PITCH, 0]) @ np.diag([1, -1, -1])


@dataclass(frozen=True)
class View:
    image: np.ndarray  # (SIZE, SIZE, 3), RGB, uint8
    angles: tuple[float, float, float]  # yaw, pitch, roll in degrees
    box: tuple[float, float, float, float]  # x, y, width, height of the landmarks, hidden ones included
    landmarks: np.ndarray  # (21, 2) pixels, those of `geometry.face`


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


def render_person(seed: int, person: int, turns: Turns = "front") -> list[View]:
    """Return the views of one person. The same arguments give the same views."""
    rng = np.random.default_rng([seed, person])
    sitter = random_person(rng)
    complexion = skin.random_complexion(rng, sitter)
    return [_render_view(rng, sitter, complexion, random_pose(rng, turns)) for _ in range(VIEWS_PER_PERSON)]


def render_pose(seed: int, person: int, angles: ArrayLike) -> View:
    """Return a person at a yaw, pitch and roll. Only the pose depends on those, so views make a film."""
    rng = np.random.default_rng([seed, person])
    sitter = random_person(rng)
    pose = upright_pose(rotations.from_euler(angles))
    return _render_view(rng, sitter, skin.random_complexion(rng, sitter), pose)


def render_empty(seed: int, number: int, size: int) -> np.ndarray:
    """Return an RGB picture without a head, at the scale of a face's crop. Shape: (size, size, 3)."""
    rng = np.random.default_rng([seed, number, 1])
    image = backdrop(rng, size) if rng.random() < 0.7 else fabric(rng, (size, size))
    if rng.random() < 0.2:
        photo.occlude(rng, image, shade_of(rng, skin.SKINS, rng.random()))
    return photo.develop(rng, image, size)


def _render_view(rng: Generator, person: Person, complexion: np.ndarray, pose: Pose) -> View:
    """Photograph a person with a random expression, style, light and background."""
    rotation = head_to_camera(pose.head)
    torso = rotation.T @ head_to_camera(pose.torso)

    # Half of the sitters look towards the lens, as far as their eyes turn.
    gaze = (rng.normal(0, [0.15, 0.08]) - (rng.random() < 0.5) * rotation[2, :2]).clip(
        [-0.5, -0.3], [0.5, 0.25]
    )
    points = random_expression(rng, person, gaze[1])
    haircut = random_haircut(rng, person)
    texture = skin.random_texture(rng, person, complexion, haircut)
    body = skin.bust_surface(rng, person, points, gaze, texture)

    camera = _frame(rng, rotation, landmarks(points))
    lighting = random_lighting(rng, (rotation.T @ pose.room).astype(np.float32), -rotation.T[:, 2:])
    image = backdrop(rng, CANVAS)
    depth = np.full((CANVAS, CANVAS), np.inf, np.float32)
    for surface in [body, *random_wear(rng, person, haircut)]:
        _draw(image, depth, surface, torso, camera, lighting)
    if rng.random() < 0.2:
        photo.occlude(rng, image, skin.skin_colour(rng, person))

    marks = (camera.project(landmarks(points))[:2].T + 0.5) * SIZE / CANVAS
    angles = tuple(rotations.to_euler(pose.head).tolist())
    return View(photo.develop(rng, image, SIZE), angles, tuple(bounds(marks).tolist()), marks)


def head_to_camera(rotation: np.ndarray) -> np.ndarray:
    """Return the matrix that turns the head's frame into the camera's, for a label's rotation."""
    return (rotation @ LEVEL).astype(np.float32)


def _frame(rng: Generator, rotation: np.ndarray, marks: np.ndarray) -> Camera:
    """Aim at the landmarks' box, and show about 2.2 times its size."""
    turned = rotation @ marks
    low, high = turned.min(axis=1, keepdims=True), turned.max(axis=1, keepdims=True)
    zoom = CANVAS / (rng.uniform(2.15, 2.25) * np.sqrt((high - low)[:2].prod()))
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
