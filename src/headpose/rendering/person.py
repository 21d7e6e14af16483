"""Random people: the shape of the head, and its expressions."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from headpose.geometry import rotations
from headpose.rendering.mesh import bust, morphs
from headpose.rendering.paint import pick, ramp

ANCESTRIES = ["african", "asian", "caucasian"]
AGES = ["baby", "child", "young", "old"]
BUILDS = [f"mpfb2/targets/macrodetails/{ancestry}-*.gz" for ancestry in ANCESTRIES]
FEATURES = [
    f"mpfb2/targets/{part}/*.gz"
    for part in ["head", "forehead", "eyebrows", "eyes", "ears", "nose", "cheek", "mouth", "chin", "neck"]
]
# These would make the face lopsided, or move the head on its neck.
UNUSED = re.compile(r"(head|neck)-trans|head-angle|(nose|mouth)-trans-(in|out)|measure-neck-height")
# The mesh's face is flatter, and its mouth smaller, than most in photographs.
EMPHASIS = {
    "mouth-scale-horiz-incr": 0.85,
    "nose-scale-depth-incr": 0.5,
    "nose-point-up": 0.25,
    "nose-trans-up": 0.4,
    "mouth-trans-up": 0.3,
    "eyebrows-trans-forward": 0.5,
    "chin-prominent-incr": 0.4,
}
WEIGHT = {  # what a heavy person has
    "head-fat-incr": 1.0,
    "neck-double-incr": 1.1,
    "neck-scale-horiz-incr": 0.5,
    "neck-scale-depth-incr": 0.6,
    "head-round": 0.3,
}
QUIRKS = ["browInnerUp", "browOuterUpLeft", "browOuterUpRight", "jawLeft", "jawRight", "mouthRollUpper"]
QUIRKS += ["mouthLeft", "mouthRight", "mouthSmileLeft", "mouthSmileRight", "cheekPuff", "mouthRollLower"]
ACTIONS = "faceunits01/targets/faceunits/*.target"
# An expression's share, and the greatest strength of its actions. An action covers its Left and Right.
EXPRESSIONS: list[tuple[float, dict[str, float]]] = [
    (0.33, {"jawOpen": 0.05}),
    (0.15, {"mouthSmile": 0.9, "cheekSquint": 0.5, "mouthDimple": 0.3}),
    (
        0.10,
        {"mouthSmile": 1.6, "mouthUpperUp": 0.9, "mouthLowerDown": 0.9, "jawOpen": 0.35, "eyeSquint": 0.9},
    ),
    (
        0.17,
        {"mouthSmile": 1.35, "mouthUpperUp": 0.7, "mouthLowerDown": 0.6, "jawOpen": 0.15, "eyeSquint": 0.6},
    ),
    (0.10, {"jawOpen": 0.35, "mouthLowerDown": 0.4, "mouthUpperUp": 0.3, "mouthFunnel": 0.2}),
    (0.05, {"jawOpen": 1.0, "mouthUpperUp": 0.9, "mouthSmile": 1.0, "noseSneer": 0.5, "eyeSquint": 0.7}),
    (0.04, {"jawOpen": 0.6, "browInnerUp": 1.0, "browOuterUp": 1.0, "eyeWide": 0.8}),
    (0.05, {"browDown": 1.0, "mouthFrown": 0.7, "mouthPress": 0.6, "eyeSquint": 0.7}),
    (0.02, {"mouthPucker": 0.8}),
    (0.02, {"jawOpen": 1.3, "mouthStretch": 1.0, "browDown": 1.0, "noseSneer": 0.8, "mouthLowerDown": 0.6}),
    (0.01, {"jawOpen": 0.4, "tongueOut": 1.0}),
]


@dataclass(frozen=True)
class Person:
    points: np.ndarray  # (3, N)
    male: bool
    age: float  # 0 for a child, 0.3 for a young adult, and 1 for the oldest
    pigment: float  # from 0, the palest skin, to 1


class Expression(NamedTuple):
    points: np.ndarray  # (3, N)
    smile: float
    gaze: np.ndarray  # x and y of a unit vector


def random_person(rng: Generator) -> Person:
    male = bool(rng.random() < 0.5)
    ancestries = dict(zip(ANCESTRIES, rng.dirichlet([0.13, 0.15, 0.55]), strict=True))
    stage = rng.uniform(*pick(rng, [(0.04, (0.2, 1)), (0.1, (1, 2)), (0.5, (1.8, 2.3)), (0.36, (2.3, 3))]))
    ages = dict(zip(AGES, (1 - np.abs(np.arange(len(AGES)) - stage)).clip(0), strict=True))
    sex = "male" if male else "female"
    build: dict[str, float] = {
        f"{kin}-{sex}-{age}": ancestries[kin] * ages[age] for kin in ancestries for age in ages
    }

    strengths = rng.normal(-0.08, rng.uniform(0.22, 0.38), len(_traits())).clip(0, 1).tolist()
    details = {name: strength for names, strength in zip(_traits(), strengths, strict=True) for name in names}
    details |= {name: rng.uniform(0, most) for name, most in EMPHASIS.items()}
    weight = rng.random() ** 2 * (rng.random() < 0.4)
    details |= {name: weight * most * rng.uniform(0.5, 1.2) for name, most in WEIGHT.items()}
    points = bust().points + morphs(*BUILDS)(build) + morphs(*FEATURES)(details)
    points = _aligned(points + _warp(rng))
    points += _recess() + rng.uniform(-0.2, 1.4) * _taper()
    pigment = np.clip(0.6 * ancestries["african"] + 0.1 * ancestries["asian"] + rng.uniform(0, 0.4), 0, 1)
    return Person(points, male, float(np.interp(stage, [1, 2, 3], [0, 0.3, 1])), float(pigment))


def random_expression(rng: Generator, person: Person, gaze: np.ndarray) -> Expression:
    """Move a person's face, with eyelids that follow the gaze."""
    strength = {action: peak * rng.uniform(0.5, 1) for action, peak in pick(rng, EXPRESSIONS).items()}
    lids = rng.uniform(-0.22, 0.15) - 1.0 * gaze[1]
    strength["eyeBlink"] = 0.95 if rng.random() < 0.06 else lids
    actions = morphs(ACTIONS)
    weights = {QUIRKS[quirk]: 0.3 * rng.random() for quirk in rng.integers(len(QUIRKS), size=2)}
    for name in actions.columns:
        if (action := name.removesuffix("Left").removesuffix("Right")) in strength:
            weights[name] = strength[action] * rng.uniform(0.85, 1.1)
    return Expression(person.points + actions(weights), strength.get("mouthSmile", 0), gaze)


def landmarks(points: np.ndarray) -> np.ndarray:
    """Pick the landmarks of `geometry.face`. Shape: (C, N) → (C, landmarks)."""
    return points[:, _landmark_ids()]


@cache
def _traits() -> list[list[str]]:
    """Return the features' names, with the left and right of a pair together."""
    traits = defaultdict(list)
    for name in morphs(*FEATURES).columns:
        if not UNUSED.match(name):
            traits[re.sub("^[lr]-", "", name)].append(name)
    return list(traits.values())


@cache
def _landmark_ids() -> np.ndarray:
    jaw = [(0.72, -0.03, 0.2), (0.68, -0.45, 0.22), (0.55, -0.8, 0.35), (0.3, -1.03, 0.7)]
    brow = [(0.56, 0.13, 0.78), (0.38, 0.21, 0.92), (0.14, 0.17, 0.98)]
    half = np.array([*jaw, *brow, (0.44, 0, 0.76), (0.23, -0.64, 0.9)])
    middle = [(0, -0.36, 1.13), (0, -0.72, 1.02), (0, -1.09, 0.9)]
    return bust().nearest(np.vstack([half * (-1, 1, 1), half, middle]).T)


def _warp(rng: Generator) -> np.ndarray:
    """Return smooth random offsets, a little lopsided: real heads vary in more ways than the targets do."""
    x, y, z = bust().points
    phases = rng.normal(0, 2.2, (6, 4)) * [0.8, 1, 1, 0.15]
    waves = np.sin(
        phases.astype(np.float32) @ [x * x, y, z, x] + rng.uniform(0, 7, (6, 1)).astype(np.float32)
    )
    offsets = rng.normal(0, 0.009, (3, 6)).astype(np.float32) @ waves
    offsets[0] *= 1.5 * x.clip(-1, 1)
    return offsets


@cache
def _recess() -> np.ndarray:
    """Return offsets that move the mouth and chin back, to where 300W-LP's are at zero pitch.

    From the front that does not show, but from the side it would read as a nod.
    """
    x, y, z = bust().points
    jaw = 0.075 * ramp(y, -0.1, -0.85) * ramp(z + 0.5 * y, -0.6, 0.1)
    corners = 0.03 * ramp(np.abs(x), 0.05, 0.3) * ramp(np.abs(y + 0.6), 0.45, 0.1) * ramp(z, 0.4, 0.8)
    return np.float32([[0], [0], [-1]]) * (jaw + corners)


@cache
def _taper() -> np.ndarray:
    """Return offsets that narrow and raise the mesh's square jaw. A pointed one reads as a bowed head."""
    x, y, _ = bust().points
    jaw = ramp(y, 0.3, -0.85) * ramp(y, -1.9, -1.1)
    raised = ramp(y, -0.6, -1) * ramp(y, -1.7, -1.15) * 0.06 * ramp(np.abs(x), 0.1, 0.5)
    return np.array([-0.11 * x * jaw * ramp(np.abs(x), 0.15, 0.45), raised, 0 * x])


@cache
def _anchor_ids() -> np.ndarray:
    """Return the landmarks and more of the eyes, nose and mouth, which weigh as much in a 3DMM's fit."""
    half = np.array([(0.18, 0, 0.83), (0.31, -0.05, 0.87), (0.12, -0.41, 0.96), (0.1, -0.58, 1)])
    middle = [(0, 0.02, 0.97), (0, -0.15, 1.05), (0, -0.44, 1.02)]
    return np.append(_landmark_ids(), bust().nearest(np.vstack([half * (-1, 1, 1), half, middle]).T))


def _aligned(points: np.ndarray) -> np.ndarray:
    """Lay the face over the mean face, so that a pose means the same for everyone."""
    face, mean = points[:, _anchor_ids()], bust().points[:, _anchor_ids()]
    centre, mean_centre = face.mean(axis=1, keepdims=True), mean.mean(axis=1, keepdims=True)
    face, mean = face - centre, mean - mean_centre
    similarity = rotations.project(mean @ face.T) * np.linalg.norm(mean) / np.linalg.norm(face)
    return similarity.astype(np.float32) @ (points - centre) + mean_centre
