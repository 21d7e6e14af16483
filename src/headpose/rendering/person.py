"""Random people: the shape of the head, and its expressions."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from headpose.geometry import rotations
from headpose.rendering.mesh import bust, morph, morphs

ANCESTRIES = ["african", "asian", "caucasian"]
BUILDS = [f"mpfb2/targets/macrodetails/{ancestry}-*-[cyo]*.gz" for ancestry in ANCESTRIES]
FEATURES = [
    f"mpfb2/targets/{part}/*.gz"
    for part in ["head", "forehead", "eyebrows", "eyes", "ears", "nose", "cheek", "mouth", "chin", "neck"]
]
# These would make the face lopsided, or move the head on its neck.
UNUSED = re.compile(r"(head|neck)-trans|head-angle|(nose|mouth)-trans-(in|out)|measure-neck-height")
# The mesh's face is flatter, and its mouth smaller, than most in photographs.
EMPHASIS = {
    "mouth-scale-horiz-incr": 0.7,
    "nose-scale-depth-incr": 0.5,
    "nose-scale-vert-incr": 0.4,
    "eyebrows-trans-forward": 0.5,
    "chin-prominent-incr": 0.4,
}
QUIRKS = ["browInnerUp", "browOuterUpLeft", "browOuterUpRight", "jawLeft", "jawRight", "mouthRollUpper"]
ACTIONS = "faceunits01/targets/faceunits/*.target"
# An expression's share, and the greatest strength of its actions. An action covers its Left and Right.
EXPRESSIONS: list[tuple[float, dict[str, float]]] = [
    (0.30, {"jawOpen": 0.05}),
    (0.15, {"mouthSmile": 0.9, "cheekSquint": 0.5, "mouthDimple": 0.3}),
    (0.10, {"mouthSmile": 1.4, "mouthUpperUp": 1.0, "mouthLowerDown": 0.9, "jawOpen": 0.3, "eyeSquint": 0.9}),
    (0.17, {"mouthSmile": 1.2, "mouthUpperUp": 0.8, "mouthStretch": 0.5, "jawOpen": 0.25, "eyeSquint": 0.6}),
    (0.10, {"jawOpen": 0.35, "mouthLowerDown": 0.4, "mouthUpperUp": 0.3, "mouthFunnel": 0.2}),
    (0.06, {"jawOpen": 0.9, "mouthUpperUp": 0.6, "mouthSmile": 0.5, "noseSneer": 0.5, "eyeSquint": 0.7}),
    (0.04, {"jawOpen": 0.6, "browInnerUp": 1.0, "browOuterUp": 1.0, "eyeWide": 0.8}),
    (0.05, {"browDown": 1.0, "mouthFrown": 0.7, "mouthPress": 0.6, "eyeSquint": 0.7}),
    (0.03, {"mouthPucker": 0.8}),
]


@dataclass(frozen=True)
class Person:
    points: np.ndarray  # (3, N)
    male: bool
    old: bool
    pigment: float  # from 0, the palest skin, to 1


def random_person(rng: Generator) -> Person:
    male = bool(rng.random() < 0.5)
    ancestries = dict(zip(ANCESTRIES, rng.dirichlet([0.13, 0.13, 0.55]), strict=True))
    ages = dict(zip(["child", "young", "old"], rng.dirichlet([0.15, 0.8, 0.3]), strict=True))
    sex = "male" if male else "female"
    build: dict[str, float] = {
        f"{kin}-{sex}-{age}": ancestries[kin] * ages[age] for kin in ancestries for age in ages
    }

    details: dict[str, float] = {
        name: strength
        for names, strength in zip(_traits(), rng.normal(-0.08, 0.3, len(_traits())), strict=True)
        for name in names
        if strength > 0
    }
    details |= {name: rng.uniform(0, most) for name, most in EMPHASIS.items()}
    points = morph(morph(bust().points, morphs(*BUILDS), build), morphs(*FEATURES), details)
    pigment = np.clip(0.6 * ancestries["african"] + 0.1 * ancestries["asian"] + rng.uniform(0, 0.4), 0, 1)
    return Person(_aligned(points), male, bool(ages["old"] > 0.6), float(pigment))


def random_expression(rng: Generator, person: Person, gaze_up: float) -> np.ndarray:
    """Return the person's points in an expression, with eyelids that follow the gaze. Shape: (3, N)."""
    _, peaks = EXPRESSIONS[rng.choice(len(EXPRESSIONS), p=[share for share, _ in EXPRESSIONS])]
    strength = {action: peak * rng.uniform(0.5, 1) for action, peak in peaks.items()}
    strength["eyeBlink"] = 0.9 if rng.random() < 0.06 else rng.uniform(-0.15, 0.2) - 0.6 * gaze_up
    actions = morphs(ACTIONS)
    weights = {str(name): 0.3 * rng.random() for name in rng.choice(QUIRKS, 2)}
    for name in actions:
        if (action := name.removesuffix("Left").removesuffix("Right")) in strength:
            weights[name] = strength[action] * rng.uniform(0.85, 1.1)
    return morph(person.points, actions, weights)


def landmarks(points: np.ndarray) -> np.ndarray:
    """Pick the landmarks of `geometry.face`. Shape: (C, N) → (C, landmarks)."""
    return points[:, _landmark_ids()]


@cache
def _traits() -> list[list[str]]:
    """Return the features' names, with the left and right of a pair together."""
    traits = defaultdict(list)
    for name in morphs(*FEATURES):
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


def _aligned(points: np.ndarray) -> np.ndarray:
    """Lay the face over the mean face, so that a pose means the same for everyone."""
    face, mean = landmarks(points), landmarks(bust().points)
    centre, mean_centre = face.mean(axis=1, keepdims=True), mean.mean(axis=1, keepdims=True)
    face, mean = face - centre, mean - mean_centre
    similarity = rotations.project(mean @ face.T) * np.linalg.norm(mean) / np.linalg.norm(face)
    return similarity.astype(np.float32) @ (points - centre) + mean_centre
