"""The bust's surface: skin, brows, beard, lips, eyes, teeth and clothes."""

from functools import cache

import numpy as np
from numpy.random import Generator

from headpose.rendering.light import bust_exposure
from headpose.rendering.mesh import bust
from headpose.rendering.paint import coat, fabric, linear, noise, ramp, shade_of
from headpose.rendering.person import Person
from headpose.rendering.surface import Surface
from headpose.rendering.wear import Haircut

SKINS = [(240, 205, 188), (226, 176, 148), (196, 142, 108), (142, 94, 68), (84, 56, 44)]
IRISES = [(25, 17, 14), (50, 30, 20), (85, 58, 36), (84, 92, 70), (95, 120, 145)]

# The texture is a cylinder unrolled around the head, above a strip for the eyes and teeth.
ROWS, COLUMNS, STRIP = 176, 288, 32
TOP, BOTTOM = 1.25, -2.5
HEIGHT = np.linspace(TOP, BOTTOM, ROWS, dtype=np.float32)[:, None]
AROUND = np.linspace(-np.pi, np.pi, COLUMNS, dtype=np.float32)  # radians from the nose
SIDE = np.abs(AROUND)
SCALP, BROWS, JAW, TORSO = (  # the rows that each can reach
    slice(*np.searchsorted(-HEIGHT[:, 0], [-high, -low]))
    for high, low in [(TOP, -0.85), (0.35, -0.05), (0.1, -1.35), (-0.9, BOTTOM - 1)]
)


def skin_colour(rng: Generator, person: Person) -> np.ndarray:
    return shade_of(rng, SKINS, person.pigment)


def random_texture(rng: Generator, person: Person, complexion: np.ndarray, haircut: Haircut) -> np.ndarray:
    """Paint skin, hair and clothes. Shape: (3, ROWS + STRIP, COLUMNS)."""
    texture = skin_colour(rng, person) * complexion
    grain = noise(rng, (ROWS, COLUMNS), 1, 2)
    strands = haircut.colour * np.exp(0.35 * grain)
    brow_colour = np.minimum(0.7 * haircut.colour, 0.3 if person.old else 0.08)
    coat(texture[:, BROWS], brow_colour, _brows(rng, person, grain[BROWS]))
    if person.male and rng.random() < 0.55:
        coat(texture[:, JAW], 0.8 * strands[:, JAW], _beard(rng, grain[JAW]))
    scalp = ramp(HEIGHT[SCALP] - haircut.hairline(AROUND) + 0.03 * grain[SCALP], -0.06, 0.05)
    coat(texture[:, SCALP], strands[:, SCALP], scalp)
    _dress(rng, texture[:, TORSO])
    return np.concatenate([texture, _eye_and_teeth(rng)], axis=1)


def bust_surface(
    rng: Generator, person: Person, points: np.ndarray, gaze: np.ndarray, texture: np.ndarray
) -> Surface:
    """Wrap the texture around a person's points. `gaze` is x and y of a unit vector."""
    mesh = bust()
    _, y, z = mesh.points
    eyes, teeth, lips = (mesh.regions[name] for name in ["eyes", "teeth", "lips"])
    texels = _texels().copy()
    texels[:, eyes] -= gaze[:, None] * [[1], [-1]] * STRIP / 2
    return Surface(
        points,
        mesh.quads,
        texels,
        texture,
        tint=_tint(rng, person),
        gloss=rng.uniform(0.03, 0.3) * (ramp(y, -1.6, -1.1) + 0.5 * lips - teeth),
        on_torso=ramp(y + 0.6 * z, -0.95, -1.65),
        exposure=_exposure(),
    )


def _blob(around: float, height: float, width: float, depth: float) -> np.ndarray:
    """Return a Gaussian spot on each side of the face."""
    return np.exp(-(((SIDE - around) / width) ** 2)) * np.exp(-(((HEIGHT - height) / depth) ** 2).clip(0, 30))


def random_complexion(rng: Generator, person: Person) -> np.ndarray:
    """Return the blotches, blush and creases that multiply the skin's colour."""
    shape = (ROWS, COLUMNS)
    rough = rng.uniform(0.3, 1) * (1 + 0.5 * person.male + person.old)
    tone = 1 + rough * (
        0.04 * noise(rng, shape, 2) + 0.03 * noise(rng, shape, 6) + 0.05 * noise(rng, shape, 24)
    )
    tone -= 0.07 * rough * ramp(noise(rng, shape, 24, 1.5), 0.3, 2) * 3 * _blob(0, 0.4, 0.7, 0.2)
    tone -= 0.15 * rough * rng.random() * _blob(0.33, -0.14, 0.16, 0.04)
    tone -= 0.15 * person.old * ramp(np.abs(noise(rng, shape, 6, 12)), 0.3, 0)  # wrinkles
    smile_line = 0.19 + 0.2 * np.sqrt(ramp(HEIGHT, -0.35, -0.8))
    crease = ramp(np.abs(SIDE - smile_line), 0.05, 0) * ramp(np.abs(HEIGHT + 0.55), 0.28, 0.1)
    tone -= 0.28 * rough * rng.random() * crease
    blush = rng.uniform(0, 0.3) * (_blob(0.6, -0.35, 0.3, 0.2) + rng.random() * _blob(0, -0.33, 0.15, 0.15))
    pallor = 1 - blush + 0.03 * noise(rng, shape, 24)
    return np.stack([tone, tone * pallor, tone * pallor])


def _brows(rng: Generator, person: Person, grain: np.ndarray) -> np.ndarray:
    inner, outer = rng.uniform(0.06, 0.16), rng.uniform(0.62, 0.76)
    along = ramp(SIDE, inner, outer)
    arch = rng.uniform(0.01, 0.07) * np.sin(np.pi * along**1.4) + rng.uniform(-0.05, 0.02) * along
    middle = rng.uniform(0.1, 0.17) + 0.03 * (not person.male) + arch
    half = (rng.uniform(0.016, 0.04) + 0.015 * person.male) * (1 - 0.6 * along**2)
    ends = ramp(along, 0, 0.12) * ramp(along, 1, 0.85)
    return (
        rng.uniform(0.45, 1) * ends * ramp(np.abs(HEIGHT[BROWS] - middle) - half + 0.007 * grain, 0.02, -0.01)
    )


def _beard(rng: Generator, grain: np.ndarray) -> np.ndarray:
    cheek = np.interp(SIDE, [0, 0.3, 0.6, 1.1, 1.3], [-0.82, -0.72, rng.uniform(-0.7, -0.45), -0.35, 0])
    reach = rng.choice([0.0, 0.45, 1.4], p=[0.1, 0.2, 0.7])
    jaw = ramp(cheek.astype(np.float32) - HEIGHT[JAW], -0.05, 0.12) * ramp(SIDE, reach, reach - 0.12)
    jaw *= ramp(HEIGHT[JAW] - 0.15 * SIDE**2, -1.3, -1.12)
    moustache = ramp(np.abs(HEIGHT[JAW] + 0.52 + 0.9 * SIDE**2), 0.075, 0.035) * ramp(SIDE, 0.4, 0.3)
    return (np.maximum(jaw, moustache) * (rng.uniform(0.3, 1.15) + 0.12 * grain)).clip(0, 0.98)


def _dress(rng: Generator, texture: np.ndarray) -> None:
    """Paint a shirt, and perhaps a jacket over it."""
    for layer in range(rng.choice(3, p=[0.08, 0.52, 0.4])):
        dip = rng.uniform(0.25, 0.8) + layer
        neckline = rng.uniform(-1.5, -0.95) - dip * ramp(SIDE, 2.2 - layer, 0) ** rng.uniform(1, 2)
        covered = ramp(neckline - HEIGHT[TORSO], 0, 0.03)
        coat(texture, fabric(rng, covered.shape), covered)


def _eye_and_teeth(rng: Generator) -> np.ndarray:
    strip = linear((240, 232, 215)) * np.ones((STRIP, COLUMNS), np.float32)
    x, y = np.meshgrid(*2 * [np.linspace(-1, 1, STRIP, dtype=np.float32)])
    radius, iris = np.hypot(x, y), rng.uniform(0.43, 0.53)
    eye = strip[:, :, :STRIP]
    eye[:] = linear((230, 215, 210)) * rng.uniform(0.45, 1)
    coat(eye, shade_of(rng, IRISES, rng.random()), ramp(radius, iris + 0.04, iris - 0.04))
    eye *= ramp(radius, 0.12, 0.25)
    coat(eye, linear((255, 255, 255)), ramp(np.hypot(x - rng.normal(0, 0.15), y + 0.1), 0.12, 0.04))
    strip[:, :, STRIP::5] *= 0.8
    return strip


def _tint(rng: Generator, person: Person) -> np.ndarray:
    """Colour the lips, eyelids and the inside of the mouth, where the mesh is finer than the texture."""
    mesh = bust()
    x, y, z = mesh.points
    made_up = not person.male and rng.random() < 0.6
    pale = rng.uniform(0.12, 0.55) if made_up else rng.uniform(0.55, 0.85)
    tint = np.ones_like(mesh.points)
    tint[:, mesh.regions["lips"]] = rng.uniform(0.65, 0.95) * np.array([[1], [pale], [pale * 1.15]])
    tint[:, mesh.regions["ears"]] = [[0.95], [0.8], [0.8]]
    tint[:, mesh.regions["inside-mouth"] | mesh.regions["tongue"]] = [[0.6], [0.16], [0.18]]
    tint[:, mesh.regions["teeth"]] = ramp(z[mesh.regions["teeth"]], 0.45, 0.85)

    from_eye = np.hypot((np.abs(x) - 0.315) / 0.125, (y - 0.005) / 0.05)  # 1 on the eyelids' edges
    lids = mesh.regions["skin"] & (z > 0.6)
    lashes = ramp(from_eye, rng.uniform(1.3, 1.6) + 0.3 * made_up, 1.15) * lids
    tint *= 1 - lashes * np.where(y > 0, rng.uniform(0.8, 0.97), rng.uniform(0.2, 0.55) + 0.35 * made_up)
    return tint * (1 - rng.uniform(0.05, 0.45 + 0.35 * made_up) * ramp(from_eye, 3, 1.2) * lids)


@cache
def _texels() -> np.ndarray:
    mesh = bust()
    x, y, z = mesh.points
    texels = np.array([(np.arctan2(x, z) / np.pi + 1) * COLUMNS / 2, ramp(y, TOP, BOTTOM) * (ROWS - 1)])
    texels[1, mesh.regions["ears"]] = ROWS * 0.4  # the cheek's row, clear of the hair
    texels[0, mesh.regions["ears"]] = COLUMNS * 0.6
    texels[1, mesh.regions["teeth"] | mesh.regions["tongue"]] = ROWS + STRIP / 2
    eyes = mesh.regions["eyes"]
    on_ball = np.array([x - 0.308 * np.sign(x), 0.004 - y])[:, eyes] / 0.14
    texels[:, eyes] = (on_ball + 1) * STRIP / 2 + [[0], [ROWS]]
    return texels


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
