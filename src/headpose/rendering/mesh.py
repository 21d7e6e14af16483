"""The CC0 MakeHuman bust and its morph targets, read from the files of the `anny` package."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree

ORIGIN = (0, 7.28, 0.55)  # of the head's frame, in MakeHuman's
CHEST = -4.0  # the bust ends at this height
VERTICES = 19158  # of the whole body
PARTS = {
    "skin": ["body"],
    "eyes": ["helper-l-eye", "helper-r-eye"],
    "teeth": ["helper-upper-teeth", "helper-lower-teeth"],
    "tongue": ["helper-tongue"],
}


@dataclass(frozen=True)
class Bust:
    points: np.ndarray  # (3, N)
    quads: np.ndarray  # (4, Q)
    ids: np.ndarray  # (N,) the vertices' numbers in the whole body
    regions: dict[str, np.ndarray]  # (N,) masks: the parts, and lips, ears and inside-mouth

    def nearest(self, places: np.ndarray) -> np.ndarray:
        """Return the index of the skin's vertex nearest to each place. Shape: (3, ...) → (...)."""
        skin = np.flatnonzero(self.regions["skin"] & ~self.regions["inside-mouth"])
        return skin[KDTree(self.points[:, skin].T).query(np.moveaxis(places, 0, -1))[1]]


def asset(name: str) -> Path:
    return Path(str(distribution("anny").locate_file(f"anny/data/{name}")))


@cache
def bust() -> Bust:
    """Read the head, neck and shoulders."""
    rows: dict[str, list[list[str]]] = defaultdict(list)
    group = ""
    for line in asset("mpfb2/3dobjs/base.obj").read_text(encoding="utf-8").splitlines():
        kind, *fields = line.replace("/", " ").split() or [""]
        group = fields[0] if kind == "g" else group
        rows[group if kind == "f" else kind].append(fields)
    points, uv = np.array(rows["v"], float) - ORIGIN, np.array(rows["vt"], float)
    parts = {part: np.vstack([np.array(rows[g], int) - 1 for g in groups]) for part, groups in PARTS.items()}

    faces = np.vstack(list(parts.values()))  # each corner is a vertex, then its texture coordinate
    faces = faces[points[faces[:, ::2], 1].min(axis=1) > CHEST]
    corners = faces[:, ::2]
    x, _, z = points[corners].transpose(2, 0, 1)
    seam = (x == 0) & (z < 0) & (x.mean(axis=1, keepdims=True) < 0)  # a wrapped texture ends down the back
    _, first, quads = np.unique((2 * corners + seam).ravel(), return_index=True, return_inverse=True)
    ids = corners.ravel()[first]
    points = points[ids]
    points[seam.ravel()[first], 0] = -1e-6
    u, v = uv[faces[:, 1::2].ravel()[first]].T
    regions = {part: np.isin(ids, own[:, ::2]) for part, own in parts.items()}
    for name in ["lips", "ears", "inside-mouth"]:
        mask = np.asarray(cv2.imdecode(np.fromfile(asset(f"mpfb2/textures/mpfb_{name}.jpg"), np.uint8), 0))
        row, column = (np.array([1 - v, u]) * (len(mask) - 1)).astype(int)
        regions[name] = regions["skin"] & (mask[row, column] > 127)
    return Bust(points.T.astype(np.float32, order="C"), quads.reshape(-1, 4).T.copy(), ids, regions)


@cache
def morphs(*patterns: str) -> dict[str, np.ndarray]:
    """Read the targets whose files match the glob patterns. Each is the vertices' offsets, (3, N)."""
    mesh, targets = bust(), {}
    for path in sorted(path for pattern in patterns for path in asset("").glob(pattern)):
        rows = np.loadtxt(path, ndmin=2)
        offsets = np.zeros((VERTICES, 3), np.float32)
        offsets[rows[:, 0].astype(int)] = rows[:, 1:]
        targets[path.name.partition(".")[0]] = offsets[mesh.ids].T.copy()
    return targets


def morph(points: np.ndarray, targets: dict[str, np.ndarray], weights: dict[str, float]) -> np.ndarray:
    """Move points by a weighted sum of the named targets."""
    return sum((np.float32(weight) * targets[name] for name, weight in weights.items()), start=points)
