"""MTCNN face detection (Zhang, Zhang, Li, Qiao, 2016) on ONNX Runtime.

P-Net proposes windows over an image pyramid, R-Net rejects most, and O-Net gives the final boxes and
landmarks. Boxes are x, y, width, height throughout.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import batched, product
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime as ort

NETWORKS = "pnet", "rnet", "onet"
PROPOSED, PLAUSIBLE, FOUND = 0.6, 0.4, 0.7  # the least face probability that P-Net, R-Net and O-Net pass
CONCEIVABLE = 0.3  # P-Net's, for a guess
PROMISING = 0.95  # P-Net's proposals that go first
SETTLED = 0.95  # O-Net's score from which a face's place is searched no further
ROUNDS = 3  # of O-Net
SAME_PLACE = 0.3  # the IoU from which O-Net sees only one of two boxes in a round
NESTED = 0.7  # the share of a box from which it is taken for part of another
NEIGHBOURS = np.ones((5, 5), np.uint8)  # the windows that a proposal must outscore
HINT, SMALL = 0.5, 1.2  # a score, and times the smallest face: what makes the finer levels worth a search
FACTOR = 0.75  # between the sides of two pyramid levels
MARGIN = 2  # pixels added around a level, for faces at the image's edge
WINDOW, STRIDE = 12, 2  # of P-Net, in pixels of a level
MAX_SCALE = 2  # a face enlarged more than this to fill the window has no features left
# The size of one network call, which bounds memory and keeps activations in cache.
TILE = 128  # the longest side of P-Net's input
CROP_PIXELS = 16 * 24 * 24  # of R-Net's and O-Net's

Map = Callable[..., Iterator[Any]]  # `map`, or a thread pool's


@dataclass(frozen=True)
class Detections:
    """The faces of one image, best score first, in pixels."""

    boxes: np.ndarray  # (n, 4): x, y, width, height; may reach beyond the image
    scores: np.ndarray  # (n,)
    landmarks: np.ndarray  # (n, 5, 2): eyes, nose, mouth corners; the image's left one first

    @classmethod
    def of(cls, squares: np.ndarray, heads: np.ndarray) -> "Detections":
        """Read O-Net's heads, for the squares that it saw."""
        points = squares[:, None, :2] + squares[:, None, 2:] * heads[:, 5:].reshape(-1, 2, 5).swapaxes(1, 2)
        return cls(shift(squares, heads[:, 1:5]), sigmoid(heads[:, 0]), points)

    def __getitem__(self, index: np.ndarray) -> "Detections":
        return Detections(self.boxes[index], self.scores[index], self.landmarks[index])

    def __add__(self, other: "Detections") -> "Detections":
        return Detections(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


NO_BOXES = np.empty((0, 5), np.float32)  # x, y, width, height and score
NO_FACES = Detections(*(np.empty(shape, np.float32) for shape in [(0, 4), 0, (0, 5, 2)]))


class MTCNN:
    """A thread-safe detector over the graphs that `write_graphs` put in `folder`. 0 threads: all cores."""

    def __init__(self, folder: Path, threads: int = 0) -> None:
        self._threads = threads or cv2.getNumberOfCPUs()
        # The layers are too small to share out well, so whole calls run side by side instead.
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every input shape ever seen
        self._pnet, self._rnet, self._onet = (
            ort.InferenceSession(folder / f"{name}.onnx", options, providers=["CPUExecutionProvider"])
            for name in NETWORKS
        )

    def detect(
        self, images: Sequence[np.ndarray], min_face: float = 20, least: float = FOUND
    ) -> list[Detections]:
        """Find the faces in RGB uint8 images of any sizes, searching down to about `min_face` pixels.

        An image's result depends neither on the rest of the batch nor on the number of threads.
        """
        if not min_face > 0:
            raise ValueError(f"min_face is {min_face}. Give a positive number of pixels.")
        for index, image in enumerate(images):
            if image.dtype != np.uint8 or image.shape[2:] != (3,):
                raise ValueError(f"Image {index} is {image.dtype} {image.shape}. Convert it to RGB uint8.")
        # Threads share out the images, or the calls for a few large ones. One small one gains nothing.
        large = any(image.size / 3 * (WINDOW / min_face) ** 2 > (2 * TILE) ** 2 for image in images)
        if self._threads == 1 or (len(images) == 1 and not large):
            return [self._cascade(image, min_face, least, map) for image in images]
        with ThreadPoolExecutor(self._threads) as pool:
            if large and len(images) < self._threads:
                return [self._cascade(image, min_face, least, pool.map) for image in images]
            return list(pool.map(lambda image: self._cascade(image, min_face, least, map), images))

    def _cascade(self, image: np.ndarray, min_face: float, least: float, each: Map) -> Detections:
        """Search every other level first. The rest are for small or doubtful faces, or none."""
        image = np.ascontiguousarray(image)  # else OpenCV copies it for every crop
        finest = min(WINDOW / min_face, MAX_SCALE)
        faces = self._faces(image, pyramid(image, FACTOR * finest), NO_FACES, each)
        hints = faces[faces.scores > HINT]
        hints = hints[distinct(hints.boxes, hints.scores)]
        if not len(hints.scores) or ((hints.scores < SETTLED) | (hints.boxes[:, 2] < SMALL * min_face)).any():
            faces = self._faces(image, pyramid(image, finest), faces, each)
        faces = faces[faces.scores > least]
        return faces[distinct(faces.boxes, faces.scores)]

    def _faces(
        self, image: np.ndarray, levels: Iterable[np.ndarray], faces: Detections, each: Map
    ) -> Detections:
        """Add to the faces, the best box of each place first. A box in a settled face costs nothing."""
        proposals, waiting = self._propose(image, levels, each), NO_BOXES
        promising = proposals[:, 4] > PROMISING
        for unseen in [proposals[promising], proposals[~promising], *[NO_BOXES] * (ROUNDS - 2)]:
            settled = faces.boxes[faces.scores >= SETTLED]
            plausible = self._screen(image, outside(unseen, settled), each)
            waiting = np.concatenate([outside(waiting, settled), plausible])
            if len(waiting):
                best = best_apart(waiting)
                faces += Detections.of(*heads_of(self._onet, image, waiting[best, :4], each))
                waiting = np.delete(waiting, best, axis=0)
        return faces

    def guess(self, image: np.ndarray, min_face: float, count: int) -> np.ndarray:
        """Return the boxes that R-Net likes best, however little, in different places."""
        finest = min(WINDOW / min_face, MAX_SCALE)
        levels = [*pyramid(image, finest), *pyramid(image, FACTOR * finest)]
        boxes = self._screen(image, self._propose(image, levels, map, CONCEIVABLE), map, least=0)
        return boxes[best_apart(boxes)[:count], :4]

    def judge(self, crops: np.ndarray) -> Detections:
        """Return O-Net's answer for each crop of shape (48, 48, 3), in its pixels, whatever the score."""
        squares = np.tile(np.float32([0, 0, *crops.shape[1:3]]), (len(crops), 1))
        return Detections.of(squares, self._onet.run(None, {"pixels": crops})[0])

    def _screen(
        self, image: np.ndarray, proposals: np.ndarray, each: Map, least: float = PLAUSIBLE
    ) -> np.ndarray:
        """Return the boxes that R-Net passes, with their scores."""
        if not len(proposals):
            return proposals
        boxes, heads = heads_of(self._rnet, image, proposals[:, :4], each)
        scores = sigmoid(heads[:, 0])
        return np.column_stack([shift(boxes, heads[:, 1:5]), scores])[scores > least]

    def _propose(
        self, image: np.ndarray, levels: Iterable[np.ndarray], each: Map, least: float = PROPOSED
    ) -> np.ndarray:
        """Return P-Net's boxes, with their scores, for the windows that outscore their neighbours."""
        windows, peaks = [], [np.empty((5, 0), np.float32)]
        for level in levels:
            heads = self._scan(level, each)
            rows, columns = np.nonzero(heads[0] >= np.maximum(cv2.dilate(heads[0], NEIGHBOURS), logit(least)))
            across, down = image.shape[1] / level.shape[1], image.shape[0] / level.shape[0]
            windows += [
                (
                    (STRIDE * column - MARGIN) * across,
                    (STRIDE * row - MARGIN) * down,
                    WINDOW * across,
                    WINDOW * down,
                )
                for row, column in zip(rows.tolist(), columns.tolist(), strict=True)
            ]
            peaks.append(heads[:, rows, columns])
        heads = np.concatenate(peaks, axis=1).T
        boxes = shift(np.array(windows, np.float32).reshape(-1, 4), heads[:, 1:])
        return np.column_stack([boxes, sigmoid(heads[:, 0])])

    def _scan(self, level: np.ndarray, each: Map) -> np.ndarray:
        """Return P-Net's heads for each window of a level. Shape: (5, rows, columns)."""
        padded = cv2.copyMakeBorder(level, MARGIN, MARGIN, MARGIN, MARGIN, cv2.BORDER_REPLICATE)
        downs, acrosses = map(spans, padded.shape[:2])

        def run(tile: tuple[slice, slice]) -> np.ndarray:
            return self._pnet.run(["heads"], {"pixels": padded[tile][None]})[0][0]

        strips = batched(each(run, product(downs, acrosses)), len(acrosses))
        return np.concatenate([np.concatenate(strip, axis=2) for strip in strips], axis=1)


def pyramid(image: np.ndarray, scale: float) -> Iterator[np.ndarray]:
    """Yield ever smaller copies, down to one in which a face may overfill the image."""
    (height, width), level = image.shape[:2], image
    while min(height, width) * scale >= WINDOW - 2 * MARGIN:
        yield (level := resize(level, int(width * scale) + 1, int(height * scale) + 1))
        scale *= FACTOR**2


def spans(length: int) -> list[slice]:
    """Cut a side into even parts that hold each of P-Net's windows once."""
    overlap = WINDOW - STRIDE
    step = STRIDE * math.ceil((length - overlap) / math.ceil((length - overlap) / TILE) / STRIDE)
    return [slice(start, start + step + overlap) for start in range(0, length - overlap, step)]


def heads_of(
    net: ort.InferenceSession, image: np.ndarray, boxes: np.ndarray, each: Map
) -> tuple[np.ndarray, np.ndarray]:
    """Run R-Net or O-Net on the squares around boxes, and return those squares and their heads."""
    side, squares = net.get_inputs()[0].shape[1], square(boxes).round()
    places = squares[:, :3].astype(int).tolist()

    def run(some: Sequence[list[int]]) -> np.ndarray:
        return net.run(
            ["heads"],
            {"pixels": np.array([cut(image, left, top, length, side) for left, top, length in some])},
        )[0]

    return squares, np.concatenate(list(each(run, batched(places, CROP_PIXELS // side**2))))


def cut(image: np.ndarray, left: int, top: int, length: int, side: int) -> np.ndarray:
    """Return a square of the image at `side` pixels. Beyond the image, its edge goes on."""
    height, width = image.shape[:2]
    if 0 <= left <= width - length and 0 <= top <= height - length:
        return resize(image[top : top + length, left : left + length], side, side)
    step = length / (fine := side * (2 if length > side else 1))
    to_source = np.array([[step, 0, left + step / 2 - 0.5], [0, step, top + step / 2 - 0.5]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    crop = cv2.warpAffine(image, to_source, (fine, fine), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return resize(crop, side, side)


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Approximate INTER_AREA, which is slow at odd ratios, by a bilinear step and up to two halvings."""
    ratio = max(image.shape[1] / width, image.shape[0] / height)
    for factor in (4, 2, 1):
        if ratio > 1.4 * factor or factor == 1:
            image = cv2.resize(image, (width * factor, height * factor))
    return image


def logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)  # cannot overflow


def shift(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Move the left, top, right and bottom edges by `offsets`, which are fractions of the box's size."""
    near, far, size = offsets[:, :2], offsets[:, 2:], boxes[:, 2:]
    return np.concatenate([boxes[:, :2] + near * size, (1 + far - near) * size], axis=1)


def square(boxes: np.ndarray) -> np.ndarray:
    """Grow each box to a square about its centre."""
    side = np.maximum(np.maximum(boxes[:, 2:3], boxes[:, 3:]), 1)
    return np.concatenate([boxes[:, :2] + (boxes[:, 2:] - side) / 2, side, side], axis=1)


def covered(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the share of each box that each of the others covers. Shape: (n, m)."""
    near, size, other_near = boxes[:, None, :2], boxes[:, None, 2:4], others[:, :2]
    far, other_far = near + size, other_near + others[:, 2:]
    sides = np.minimum(far, other_far) - np.maximum(near, other_near)
    return np.maximum(sides, 0).prod(2) / np.maximum(size.prod(2), 1e-6)


def outside(boxes: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Return the boxes that are not mostly inside one of the faces."""
    return boxes[(covered(boxes, faces) <= 0.5).all(axis=1)] if len(boxes) and len(faces) else boxes


def best_apart(scored: np.ndarray) -> np.ndarray:
    """Index the best box of each place, best first."""
    return np.array(cv2.dnn.NMSBoxes(scored[:, :4].tolist(), scored[:, 4].tolist(), 0, SAME_PLACE), int)


def distinct(boxes: np.ndarray, scores: np.ndarray, overlap: float = NESTED) -> np.ndarray:
    """Index the boxes, best first, less those that lie within a better one, or around it."""
    shares = covered(boxes, boxes)
    clashes, free, keep = np.maximum(shares, shares.T) > overlap, np.ones(len(boxes), bool), []
    for index in np.argsort(-scores, kind="stable").tolist():
        if free[index]:
            keep.append(index)
            free &= ~clashes[index]
    return np.array(keep, int)
