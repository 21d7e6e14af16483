"""The bust's surface: skin, scalp, brows, beard, lips, eyes and teeth."""

from dataclasses import replace
from functools import cache

import numpy as np
from numpy.random import Generator

from headpose.rendering.atlas import AROUND, COLUMNS, HEAD, HEIGHT, ROWS, SIDE, STRIP, rows, texels
from headpose.rendering.hair import Haircut
from headpose.rendering.light import bust_exposure
from headpose.rendering.mesh import bust
from headpose.rendering.paint import any_colour, coat, fractal, linear, noise, pick, ramp, shade_of
from headpose.rendering.person import Expression, Person
from headpose.rendering.raster import normals
from headpose.rendering.surface import Surface

SKINS = [(234, 200, 186), (220, 174, 152), (192, 142, 114), (140, 96, 74), (82, 57, 47)]
IRISES = [(22, 16, 14), (40, 26, 20), (72, 48, 32), (78, 84, 66), (92, 114, 136)]
SCALP, BROWS, CHEEKS, JAW = rows(2, -0.9), rows(0.35, -0.05), rows(0.1, -0.95), rows(0.1, -1.4)
EYE_X, EYE_Y = np.meshgrid(*2 * [np.linspace(-1, 1, STRIP, dtype=np.float32)])
EYE_RADIUS = np.hypot(EYE_X, EYE_Y)


def skin_colour(rng: Generator, pigment: float) -> np.ndarray:
    return shade_of(rng, SKINS, pigment)


def bare_bust(colour: np.ndarray) -> Surface:
    """Return the mean bust, in one colour."""
    mesh = bust()
    _, y, z = mesh.points
    return Surface(
        mesh.points,
        mesh.quads,
        texels(),
        colour * np.ones((ROWS + STRIP, COLUMNS), np.float32),
        on_torso=ramp(y + 0.6 * z, -0.85, -1.65),
        exposure=_exposure(),
        twins=_twins(),
        flesh=ramp(y, -1.7, -1.2),
    )


def painted_bust(rng: Generator, person: Person, haircut: Haircut, complexion: np.ndarray) -> Surface:
    """Paint a person's head. The points hold only what a beard and clothes add: see `with_expression`."""
    surface = bare_bust(skin_colour(rng, person.pigment))
    texture, made_up = surface.texture, not person.male and person.age > 0.15 and rng.random() < 0.55
    texture[:, HEAD] *= complexion
    grain = noise(rng, (HEAD.stop, COLUMNS), 1, 2)
    strands = haircut.colour * np.exp(0.35 * grain)
    brow_colour = np.minimum(0.7 * haircut.colour, 0.04 + 0.2 * rng.random() * person.age**3)
    coat(texture[:, BROWS], brow_colour, _brows(rng, person, grain[BROWS]))
    coat(texture[:, SCALP], 0.8 * strands[:, SCALP], _scalp(rng, haircut, grain[SCALP]))
    if rng.random() < 0.015:  # face paint
        coat(texture[:, HEAD], any_colour(rng), ramp(noise(rng, grain.shape, 32), 0.5, 0.7))
    _paint_eye_and_teeth(rng, person, texture[:, ROWS:])

    bulk = rng.uniform(0, 0.16) * ramp(bust().points[1], -1.25, -1.7) * _normals()
    bulk[1:, bust().regions["upper-teeth"]] -= [[rng.uniform(0, 0.03)], [0.01]]  # some show more of them
    bulk[1:, bust().regions["lower-teeth"]] -= [
        [-0.01],
        [0.05],
    ]  # or a wide mouth pushes them through the chin
    sheen = np.ones(texture.shape[1:], np.float32)
    sheen[HEAD] += 0.25 * grain
    if person.male and person.age > 0.2 and rng.random() < 0.55:
        beard, thickness = np.zeros_like(sheen), rng.uniform(0.2, 1.2)
        beard[JAW] = _beard(rng)
        colour = 0.6 * haircut.colour * np.exp(0.4 * grain[JAW] + 0.2 * noise(rng, grain[JAW].shape, 3, 6))
        coat(texture[:, JAW], colour, (beard[JAW] * (thickness + 0.15 * grain[JAW])).clip(0, 0.98))
        sheen *= 1 - min(thickness, 0.9) * beard
        bulk += max(thickness - 0.85, 0) * rng.uniform(0, 0.6) * _beard_growth(rng, beard)
    return replace(surface, points=bulk, sheen=sheen, tint=_tint(rng, made_up), gloss=_gloss(rng))


def with_expression(painted: Surface, expression: Expression, infrared: bool) -> Surface:
    """Put a painted bust on a face, turn its eyes, and crease its cheeks if it smiles."""
    texture, moved = painted.texture.copy(), texels().copy()
    moved[:, bust().regions["eyes"]] -= expression.gaze[:, None] * [[1], [-1]] * STRIP / 2
    moved[0] = moved[0].clip(0)
    texture[:, CHEEKS] *= 1 - 0.36 * expression.smile * _smile_lines()
    if infrared:
        texture[:, ROWS:, :STRIP] += ramp(EYE_RADIUS, 0.25, 0.15)  # the retina shines back
    return replace(painted, points=painted.points + expression.points, texture=texture, texels=moved)


def random_complexion(rng: Generator, person: Person) -> np.ndarray:
    """Return the blotches, blush and creases that multiply the colour of the head's skin."""
    shape = (HEAD.stop, COLUMNS)
    rough = rng.uniform(0.4, 1) * (0.6 + 0.4 * person.male + 1.2 * person.age)
    tone = 1 + rough * (0.055 * fractal(rng, shape) + 0.03 * noise(rng, shape, 24))
    lines = rough * person.age * rng.uniform(0.05, 0.22)
    tone -= lines * ramp(noise(rng, shape, 32, 1.5), 0.2, 1.6) * 1.5 * _blob(0, 0.42, 0.6, 0.16)  # the brow
    tone -= (
        lines * ramp(noise(rng, shape, 12, 1.5), 0, 1.5) * 1.5 * _blob(0.62, -0.06, 0.3, 0.13)
    )  # crow's feet
    tone -= (
        lines
        * ramp(noise(rng, shape, 2, 16), 0.2, 1.6)
        * (_blob(0.6, -0.65, 0.3, 0.3) + _blob(0, 0.17, 0.1, 0.1))
    )
    tone -= 0.14 * rough * rng.random() * _blob(0.33, -0.14, 0.17, 0.035)  # bags
    tone[CHEEKS] -= (0.3 * person.age + 0.1) * rng.random() * _smile_lines()
    tone -= rng.random() ** 8 * 0.5 * ramp(noise(rng, shape, 1.5), 1.3, 2.5)  # freckles and moles
    tone += rng.normal(0, 0.07) * _blob(0, 0.5, 0.9, 0.35) - rng.uniform(0, 0.15) * _blob(
        0.95, -0.55, 0.3, 0.25
    )
    blush = rng.uniform(0, 0.25) * (_blob(0.6, -0.33, 0.3, 0.2) + rng.random() * _blob(0, -0.3, 0.17, 0.17))
    pallor = 1 - blush + 0.03 * noise(rng, shape, 24)
    shaven = person.male * person.age * rng.uniform(0, 0.4) * _blob(0, -0.9, 1.1, 0.35)
    return np.stack(
        [tone * (1 - shaven), tone * (pallor - 0.75 * shaven), tone * (pallor - 0.6 * shaven)]
    ).clip(0.1)


@cache
def _blob(around: float, height: float, width: float, depth: float) -> np.ndarray:
    """Return a Gaussian spot on each side of the face."""
    return np.exp(-(((SIDE - around) / width) ** 2 + ((HEIGHT[HEAD] - height) / depth) ** 2).clip(0, 30))


@cache
def _smile_lines() -> np.ndarray:
    """Return the folds from the nose to beyond the mouth's corners, which fade towards the lips."""
    height = HEIGHT[CHEEKS]
    beyond = SIDE - 0.17 - 0.21 * np.sqrt(ramp(height, -0.3, -0.75))
    return ramp(beyond, -0.07, 0) ** 2 * ramp(beyond, 0.04, 0) * ramp(np.abs(height + 0.55), 0.32, 0.12)


def _scalp(rng: Generator, haircut: Haircut, grain: np.ndarray) -> np.ndarray:
    height = HEIGHT[SCALP]
    fade = rng.uniform(0.04, 0.4) * ramp(SIDE, 0.9, 1.4) * (haircut.style in ("cropped", "short")) + 0.08
    hair = ((height - haircut.hairline(AROUND) + 0.025 * grain + 0.04) / fade).clip(0, 1)
    if haircut.style == "bald":  # but for a fringe at the back and sides
        return (
            hair
            * rng.random()
            * ramp(height + 0.05 * grain, rng.uniform(0.4, 0.7), 0.25)
            * ramp(SIDE, 1, 1.2)
        )
    return hair * (rng.uniform(0.55, 1) if haircut.style == "cropped" else 1)


def _brows(rng: Generator, person: Person, grain: np.ndarray) -> np.ndarray:
    inner, outer = rng.uniform(0.04, 0.15), rng.uniform(0.6, 0.76)
    along = ramp(SIDE, inner, outer)
    arch = rng.uniform(0.01, 0.07) * np.sin(np.pi * along**1.4) + rng.uniform(-0.05, 0.03) * along
    middle = rng.uniform(0.075, 0.15) + 0.025 * (not person.male) + arch
    half = (rng.uniform(0.014, 0.038) + 0.015 * person.male) * (1 - 0.6 * along**2)
    ends = ramp(along, 0, 0.15) * ramp(along, 1, 0.8)
    density = rng.uniform(0.45, 1) * min(0.55 + 2 * person.age, 1)
    return density * ends * ramp(np.abs(HEIGHT[BROWS] - middle) - half + 0.008 * grain, 0.025, -0.012)


def _beard(rng: Generator) -> np.ndarray:
    height = HEIGHT[JAW] + 0.015 * noise(rng, (len(HEIGHT[JAW]), COLUMNS), 3)
    cheek = np.interp(SIDE, [0, 0.3, 0.6, 1.1, 1.3], [-0.8, -0.68, rng.uniform(-0.7, -0.42), -0.35, 0])
    reach = pick(rng, [(0.1, 0.0), (0.2, 0.5), (0.7, 1.45)])
    jaw = ramp(cheek.astype(np.float32) - height, -0.06, 0.14) * ramp(SIDE, reach, reach - 0.18)
    jaw *= ramp(height - 0.18 * SIDE**2, -1.36, -1.16)
    moustache = ramp(np.abs(height + 0.515 + 0.9 * SIDE**2), 0.085, 0.035) * ramp(SIDE, 0.42, 0.3)
    return np.maximum(jaw, moustache * (rng.random() < 0.92))


def _beard_growth(rng: Generator, beard: np.ndarray) -> np.ndarray:
    """Return offsets that push the bearded skin out and down."""
    mesh = bust()
    column, row = texels().astype(np.intp)
    _, y, z = mesh.points
    outer = mesh.regions["skin"] & ~mesh.regions["inside-mouth"] & ~mesh.regions["lips"]
    length = (
        beard[row, column] * outer * ramp(y, -0.35, -1) * ramp(z, 0.1, 0.5) * rng.uniform(0.85, 1.15, len(y))
    )
    return length * (0.6 * _normals() + [[0], [-0.9], [0.1]] * ramp(y, -0.8, -1.05))


def _paint_eye_and_teeth(rng: Generator, person: Person, strip: np.ndarray) -> None:
    strip[:] = linear((238, 230, 212)) * rng.uniform(0.7, 1.1)
    strip[:, :, STRIP::7] *= 0.75
    iris, eye = rng.uniform(0.44, 0.54), strip[:, :, :STRIP]
    eye[:] = linear((222, 206, 200)) * rng.uniform(0.4, 0.95)
    colour = shade_of(rng, IRISES, rng.random() ** (0.8 + 3 * person.pigment))
    coat(eye, colour * ramp(EYE_RADIUS, iris + 0.1, iris - 0.15), ramp(EYE_RADIUS, iris + 0.04, iris - 0.04))
    eye *= ramp(EYE_RADIUS, 0.12, 0.25)
    glint = ramp(np.hypot(EYE_X - rng.normal(0, 0.15), EYE_Y + 0.08), 0.13, 0.04)
    eye += rng.uniform(0, 1.2) * glint


def _tint(rng: Generator, made_up: bool) -> np.ndarray:
    """Colour the lips, eyelids and the inside of the mouth, where the mesh is finer than the texture."""
    mesh = bust()
    x, y, z = mesh.points
    pale = rng.uniform(0.15, 0.65) if made_up else rng.uniform(0.6, 0.88)
    tint = np.ones_like(mesh.points)
    tint[:, mesh.regions["lips"]] = rng.uniform(0.65, 0.95) * np.array([[1], [pale], [pale * 1.12]])
    tint[:, mesh.regions["ears"]] = [[0.95], [0.8], [0.8]]
    tint[:, mesh.regions["inside-mouth"] | mesh.regions["tongue"]] = [[0.55], [0.18], [0.2]]
    tint[:, mesh.regions["teeth"]] = ramp(z[mesh.regions["teeth"]], 0.45, 0.85)
    tint[:, mesh.regions["eyes"]] = 0.35 + 0.65 * ramp(
        y[mesh.regions["eyes"]], 0.05, -0.01
    )  # the lid's shade

    nostrils = ramp(_exposure()[-1], 0.4, 0.15) * (np.hypot(np.abs(x) - 0.07, y + 0.36) < 0.065) * (z > 0.75)
    tint *= 1 - nostrils * np.float32([[0.85], [0.93], [0.93]])

    from_eye = np.hypot((np.abs(x) - 0.315) / 0.125, (y - 0.005) / 0.05)  # 1 on the eyelids' edges
    lids = mesh.regions["skin"] & (z > 0.6)
    lashes = ramp(from_eye, rng.uniform(1.3, 1.6) + 0.3 * made_up, 1.15) * lids
    upper, lower = rng.uniform(0.8, 0.97), rng.uniform(0.2, 0.55) + 0.35 * made_up
    tint *= 1 - lashes * (lower + (upper - lower) * ramp(y, -0.005, 0.005))
    return tint * (1 - rng.uniform(0.1, 0.5 + 0.3 * made_up) * ramp(from_eye, 3.2, 1.2) * lids)


def _gloss(rng: Generator) -> np.ndarray:
    mesh = bust()
    x, y, z = mesh.points
    outer = mesh.regions["skin"] & ~mesh.regions["inside-mouth"]
    oily = ramp(y, -1.5, -1.1) * (0.5 + 0.7 * ramp(z - np.abs(x), 0.2, 0.9))  # most on the nose and brow
    return rng.uniform(0.04, 0.3) * (oily + 0.5 * mesh.regions["lips"]) * outer


@cache
def _twins() -> np.ndarray:
    return bust().ids.searchsorted(bust().ids)


@cache
def _normals() -> np.ndarray:
    return normals(bust().points, bust().quads, _twins())


@cache
def _exposure() -> np.ndarray:
    """Let light reach what the mean head, with its closed mouth, keeps in the dark."""
    mesh, exposure = bust(), bust_exposure().copy()
    for part, place, share in [("teeth", (0, -0.55, 1.05), 0.9), ("tongue", (0, -0.55, 1.05), 0.3)]:
        exposure[:, mesh.regions[part]] = share * exposure[:, mesh.nearest(np.array(place)), None]
    for side in (-1, 1):
        eye = mesh.regions["eyes"] & (side * mesh.points[0] > 0)
        exposure[:, eye] = 0.8 * exposure[:, mesh.nearest(np.array([0.31 * side, -0.06, 0.88])), None]
    return 0.03 + 0.97 * exposure
