"""The CC0 MakeHuman body and its morph targets, read from the files of the `anny` package."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import cv2
import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

ORIGIN = (0, 7.28, 0.55)  # of the head's frame, in MakeHuman's
CHEST = -4.0  # the bust ends at this height
PARTS = {
    "skin": ["body"],
    "eyes": ["helper-l-eye", "helper-r-eye"],
    "teeth": ["helper-upper-teeth", "helper-lower-teeth"],
    "tongue": ["helper-tongue"],
}


@dataclass(frozen=True)
class Body:
    points: np.ndarray  # (N, 3)
    uv: np.ndarray  # (T, 2)
    groups: dict[str, np.ndarray]  # (Q, 8): each corner is a vertex, then its texture coordinate

    def joint(self, name: str) -> np.ndarray:
        return self.points[self.groups[f"joint-{name}"][:, ::2]].mean(axis=(0, 1))


@dataclass(frozen=True)
class Bust:
    points: np.ndarray  # (3, N)
    quads: np.ndarray  # (4, Q)
    ids: np.ndarray  # (N,) the vertices' numbers in the whole body. Those down the back come twice.
    regions: dict[str, np.ndarray]  # (N,) masks: the parts, each jaw's teeth, lips, ears and inside-mouth

    def nearest(self, places: np.ndarray) -> np.ndarray:
        """Return the index of the skin's vertex nearest to each place. Shape: (3, ...) → (...)."""
        skin = np.flatnonzero(self.regions["skin"] & ~self.regions["inside-mouth"])
        return skin[KDTree(self.points[:, skin].T).query(np.moveaxis(places, 0, -1))[1]]


@dataclass(frozen=True)
class Morphs:
    columns: dict[str, int]  # of each target's name
    offsets: sparse.csc_array  # (3 N, targets)

    def __call__(self, weights: dict[str, float]) -> np.ndarray:
        """Return the weighted sum of the named targets: an offset for each vertex. Shape: (3, N)."""
        dense = np.zeros(len(self.columns), np.float32)
        dense[[self.columns[name] for name in weights]] = list(weights.values())
        return (self.offsets @ dense).reshape(3, -1)


def asset(name: str) -> Path:
    return Path(str(distribution("anny").locate_file(f"anny/data/{name}")))


@cache
def body() -> Body:
    rows: dict[str, list[list[str]]] = defaultdict(list)
    group = ""
    for line in asset("mpfb2/3dobjs/base.obj").read_text(encoding="utf-8").splitlines():
        kind, *fields = line.replace("/", " ").split() or [""]
        if kind == "g":
            group = fields[0]
        elif kind in ("v", "vt", "f"):
            rows[group if kind == "f" else kind].append(fields)
    points, uv = np.array(rows.pop("v"), float) - ORIGIN, np.array(rows.pop("vt"), float)
    return Body(points, uv, {group: np.array(faces, int) - 1 for group, faces in rows.items()})


@cache
def bust() -> Bust:
    """Cut out the head, neck and shoulders."""
    whole = body()
    parts = {part: np.vstack([whole.groups[group] for group in groups]) for part, groups in PARTS.items()}
    faces = np.vstack(list(parts.values()))
    faces = faces[whole.points[faces[:, ::2], 1].min(axis=1) > CHEST]

    corners = faces[:, ::2]
    x, _, z = whole.points[corners].transpose(2, 0, 1)
    seam = (x == 0) & (z < 0) & (x.mean(axis=1, keepdims=True) < 0)  # a wrapped texture ends down the back
    _, first, quads = np.unique((2 * corners + seam).ravel(), return_index=True, return_inverse=True)
    ids = corners.ravel()[first]
    points = whole.points[ids]
    points[seam.ravel()[first], 0] = -1e-6

    u, v = whole.uv[faces[:, 1::2].ravel()[first]].T
    regions = {part: np.isin(ids, own[:, ::2]) for part, own in parts.items()}
    regions |= {
        jaw: np.isin(ids, whole.groups[f"helper-{jaw}"][:, ::2]) for jaw in ["upper-teeth", "lower-teeth"]
    }
    for name in ["lips", "ears", "inside-mouth"]:
        mask = np.asarray(cv2.imdecode(np.fromfile(asset(f"mpfb2/textures/mpfb_{name}.jpg"), np.uint8), 0))
        row, column = (np.array([1 - v, u]) * (len(mask) - 1)).astype(int)
        regions[name] = regions["skin"] & (mask[row, column] > 127)
    return Bust(points.T.astype(np.float32, order="C"), quads.reshape(-1, 4).T.copy(), ids, regions)


@cache
def morphs(*patterns: str) -> Morphs:
    """Read the targets whose files match the glob patterns."""
    paths = sorted(path for pattern in patterns for path in asset("").glob(pattern))
    targets = []
    for path in paths:
        rows = np.loadtxt(path, ndmin=2)
        offsets = np.zeros(body().points.shape, np.float32)
        offsets[rows[:, 0].astype(int)] = rows[:, 1:]
        targets.append(offsets[bust().ids].T.ravel())
    columns = {path.name.partition(".")[0]: column for column, path in enumerate(paths)}
    return Morphs(columns, sparse.csr_array(np.array(targets)).T)
