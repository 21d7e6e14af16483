"""Pose a person before a camera and take their pictures."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from headpose.geometry import rotations
from headpose.geometry.crop import face_size
from headpose.geometry.face import head_box
from headpose.rendering import hands, light, photo, skin
from headpose.rendering.backdrop import backdrop, over
from headpose.rendering.canvas import Camera, Canvas, Shoulders
from headpose.rendering.empty import headless
from headpose.rendering.look import Look, random_look
from headpose.rendering.paint import any_side, pick, ramp
from headpose.rendering.person import Person, landmarks, random_expression, random_person
from headpose.rendering.poses import Pose, Turns, random_pose, upright_pose
from headpose.rendering.surface import Strands

VIEWS_PER_PERSON = 4
VIEWS_PER_LOOK = 2
SIZE = 160
CANVAS = 192  # drawn larger, then shrunk, for smooth edges
EMPTY_SIZE = 96  # a larger empty picture is enlarged, as a head's crop is: sharpness must not tell them apart
FACES_ACROSS = 2.2  # the picture's side, in face sizes
MESH_PITCH = -6  # the label that 300W-LP would give the mesh as it stands
LEVEL = rotations.from_euler([0, -MESH_PITCH, 0]) @ np.diag([1, -1, -1])


@dataclass(frozen=True)
class View:
    image: np.ndarray  # (SIZE, SIZE, 3), RGB, uint8
    angles: tuple[float, float, float]  # yaw, pitch, roll in degrees
    box: tuple[float, float, float, float]  # x, y, width, height of `geometry.face.head_box`
    landmarks: np.ndarray  # (21, 2) pixels, those of `geometry.face`


def render_person(seed: int, person: int, turns: Turns = "front") -> list[View]:
    """Return the views of one person, with the faults of photographs. Equal arguments give equal views."""
    rng = np.random.default_rng([seed, person])
    sitter = random_person(rng)
    complexion = skin.random_complexion(rng, sitter)
    views: list[View] = []
    figures: list[np.ndarray] = []
    for number in range(VIEWS_PER_PERSON):
        if number % VIEWS_PER_LOOK == 0:
            look = random_look(rng, sitter, complexion)
        pose, lamps = random_pose(rng, turns), pick(rng, light.KINDS)
        held = hands.in_the_way(rng, skin.skin_colour(rng, sitter.pigment)) if rng.random() < 0.17 else []
        figure, marks = _figure(rng, sitter, replace(look, layers=[*look.layers, *held]), pose, lamps)
        behind = backdrop(rng, CANVAS) * lamps.background
        if figures and rng.random() < 0.2:
            behind = over(_bystander(rng, figures[0], scale=rng.uniform(0.55, 1), aside=0.33), behind)
        seen = over(figure, behind)
        if figures and rng.random() < 0.04:
            seen = over(_bystander(rng, figures[0], scale=rng.uniform(1, 1.2), aside=0.45), seen)
        image = photo.develop(rng, seen, SIZE, grey=lamps.infrared)
        views.append(_view(photo.degrade(rng, image, SIZE / FACES_ACROSS), pose, marks))
        figures.append(figure)
    return views


def render_pose(seed: int, person: int, angles: ArrayLike) -> View:
    """Return a clear portrait at a yaw, pitch and roll. All else stays the same, so views make a film."""
    rng = np.random.default_rng([seed, person])
    sitter = random_person(rng)
    look = random_look(rng, sitter, skin.random_complexion(rng, sitter))
    pose = upright_pose(rotations.from_euler(angles))
    figure, marks = _figure(rng, sitter, look, pose, light.DAYLIGHT, on_tripod=True)
    return _view(photo.develop(rng, over(figure, backdrop(rng, CANVAS)), SIZE), pose, marks)


def render_empty(seed: int, number: int, size: int) -> np.ndarray:
    """Return an RGB picture without a head, at the scale of a face's crop. Shape: (size, size, 3)."""
    rng = np.random.default_rng([seed, number, 1])
    side = min(size, EMPTY_SIZE)
    picture = photo.degrade(rng, photo.develop(rng, headless(rng, side), side), side / 1.3)
    return cv2.resize(picture, (size, size))


def head_to_camera(rotation: np.ndarray) -> np.ndarray:
    """Return the matrix that turns the head's frame into the camera's, for a label's rotation."""
    return (rotation @ LEVEL).astype(np.float32)


def _view(image: np.ndarray, pose: Pose, marks: np.ndarray) -> View:
    angles = tuple(rotations.to_euler(pose.head).tolist())
    return View(image, angles, tuple(head_box(marks, pose.head).tolist()), marks)


def _figure(
    rng: Generator, person: Person, look: Look, pose: Pose, lamps: light.Lamps, on_tripod: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Draw a person with a random expression. Return the canvas's layers, and the picture's landmarks."""
    rotation = head_to_camera(pose.head)
    shrug = np.array([[0], [rng.uniform(-0.1, 0.3)], [rng.uniform(-0.25, 0)]], np.float32)
    shoulders = Shoulders(rotation.T @ head_to_camera(pose.torso), shrug)
    expression = random_expression(rng, person, _gaze(rng, rotation, shoulders))
    marks = landmarks(expression.points)
    camera = _frame(rng, np.eye(3) if on_tripod else pose.head, marks)
    if on_tripod:  # the head turns before a camera that stays, and sees all of it
        camera = replace(camera, rotation=rotation, target=0.3 * camera.target, zoom=0.85 * camera.zoom)
    canvas = Canvas(
        camera, light.random_lighting(rng, lamps, rotation.T @ pose.room, -rotation.T[:, 2:]), shoulders
    )
    for layer in [skin.with_expression(look.bust, expression, lamps.infrared), *look.layers]:
        if isinstance(layer, Strands):
            canvas.draw_strands(layer)
        else:
            canvas.draw(layer)
    figure = canvas.finish()
    figure[:3] *= (
        rng.uniform(0.5, 1) + 1.4 * rng.random() * person.pigment**2
    )  # a camera exposes for the skin
    return figure, (camera.project(marks)[:2].T + 0.5) * SIZE / CANVAS


def _gaze(rng: Generator, rotation: np.ndarray, shoulders: Shoulders) -> np.ndarray:
    """Look at the lens, further the way that the neck turns, or ahead. Return x and y of a unit vector."""
    aim = pick(
        rng, [(0.42, -rotation[2, :2]), (0.33, -0.45 * shoulders.rotation[:2, 2]), (0.25, np.zeros(2))]
    )
    return rng.normal(aim, [0.11, 0.07]).clip([-0.5, -0.4], [0.5, 0.3])


def _frame(rng: Generator, label: np.ndarray, marks: np.ndarray) -> Camera:
    """Aim at the landmarks' box, from a selfie's distance to a long lens's."""
    rotation = head_to_camera(label)
    turned = rotation @ marks
    centre = (turned.min(axis=1, keepdims=True) + turned.max(axis=1, keepdims=True)) / 2
    distance = 1 / rng.uniform(*pick(rng, [(0.6, (0.005, 0.08)), (0.3, (0.08, 0.15)), (0.1, (0.15, 0.28))]))
    distance += 25 * max(float(rotation[2, 2]), 0)  # nobody takes a close-up of the back of a head
    camera = Camera(rotation, rotation.T @ centre, distance, zoom=1, size=CANVAS)
    face = face_size(head_box(camera.project(marks)[:2].T, label))
    return replace(camera, zoom=CANVAS / (FACES_ACROSS * rng.uniform(0.98, 1.02) * face))


def _bystander(rng: Generator, figure: np.ndarray, scale: float, aside: float) -> np.ndarray:
    """Move the figure of another view to one side, by at least `aside` of the picture."""
    centre = CANVAS * (0.5 + np.array([any_side(rng) * (aside + 0.2 * rng.random()), rng.normal(0, 0.15)]))
    move = np.column_stack([scale * np.eye(2), centre - scale * CANVAS / 2])
    figure = figure * ramp(
        np.abs(np.linspace(-1, 1, CANVAS, dtype=np.float32)), 0.99, 0.85
    )  # hide its cut sides
    blur = (int(rng.integers(1, 6)),) * 2
    moved = (
        cv2.warpAffine(layer, move, (CANVAS, CANVAS), borderMode=cv2.BORDER_REPLICATE) for layer in figure
    )
    return np.array([cv2.blur(layer, blur) for layer in moved])
