"""MTCNN face detection (Zhang, Zhang, Li, Qiao, 2016) on ONNX Runtime.

P-Net proposes windows over an image pyramid, R-Net rejects most, and O-Net gives the final boxes and
landmarks. Boxes are x, y, width, height throughout.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import onnxruntime as ort

NETWORKS = "pnet", "rnet", "onet"
THRESHOLDS = (0.6, 0.7, 0.7)  # the least face probability that P-Net, R-Net and O-Net pass
FACTOR = 0.709  # between the sides of two pyramid levels
WINDOW, STRIDE = 12, 2  # of P-Net, in pixels of a level
MAX_SCALE = 2  # a face enlarged more than this to fill the window has no features left
# The size of one network call, which bounds memory and keeps activations in cache.
TILE = 192  # side of P-Net's input; a multiple of STRIDE
CROP_PIXELS = 16 * 24 * 24  # of R-Net's and O-Net's

Map = Callable[..., Iterator[np.ndarray]]  # `map`, or a thread pool's


@dataclass(frozen=True)
class Detections:
    """The faces of one image, best score first, in pixels."""

    boxes: np.ndarray  # (n, 4): x, y, width, height; may reach beyond the image
    scores: np.ndarray  # (n,)
    landmarks: np.ndarray  # (n, 5, 2): eyes, nose, mouth corners; the image's left one first


@dataclass(frozen=True)
class Tile:
    """A part of one pyramid level."""

    pixels: np.ndarray
    left: int
    top: int
    zoom: np.ndarray  # (4,): takes a box from the level to the image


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

    def detect(self, images: Sequence[np.ndarray], min_face: float = 20) -> list[Detections]:
        """Find the faces in RGB uint8 images of any sizes, searching down to about `min_face` pixels.

        An image's result depends neither on the rest of the batch nor on the number of threads.
        """
        if not min_face > 0:
            raise ValueError(f"min_face is {min_face}. Give a positive number of pixels.")
        for index, image in enumerate(images):
            if image.dtype != np.uint8 or image.shape[2:] != (3,):
                raise ValueError(f"Image {index} is {image.dtype} {image.shape}. Convert it to RGB uint8.")
        # Threads share out the images, or the calls for a few large ones. One small one gains nothing.
        large = any(image.size / 3 * (WINDOW / min_face) ** 2 > TILE**2 for image in images)
        if self._threads == 1 or (len(images) == 1 and not large):
            return [self._cascade(image, min_face, map) for image in images]
        with ThreadPoolExecutor(self._threads) as pool:
            if large and len(images) < self._threads:
                return [self._cascade(image, min_face, pool.map) for image in images]
            return list(pool.map(lambda image: self._cascade(image, min_face, map), images))

    def _cascade(self, image: np.ndarray, min_face: float, each: Map) -> Detections:
        image = np.ascontiguousarray(image)  # else OpenCV copies it for every crop
        proposals = each(self._propose, tiles(image, min_face))
        boxes = np.concatenate([np.empty((0, 4), np.float32), *proposals])

        boxes, heads = judge(self._rnet, image, square(boxes), each)
        keep = suppress(boxes, sigmoid(heads[:, 0]), THRESHOLDS[1], 0.7)
        boxes = shift(boxes[keep], heads[keep, 1:5])

        faces = self.refine(image, boxes, each)
        keep = suppress_nested(faces.boxes, faces.scores, THRESHOLDS[2], 0.7)
        return Detections(faces.boxes[keep], faces.scores[keep], faces.landmarks[keep])

    def refine(self, image: np.ndarray, boxes: np.ndarray, each: Map = map) -> Detections:
        """Run O-Net alone, on those of the boxes that touch the image, whatever their scores."""
        boxes, heads = judge(self._onet, image, square(boxes), each)
        landmarks = boxes[:, None, :2] + boxes[:, None, 2:] * heads[:, 5:].reshape(-1, 2, 5).swapaxes(1, 2)
        return Detections(shift(boxes, heads[:, 1:5]), sigmoid(heads[:, 0]), landmarks)

    def _propose(self, tile: Tile) -> np.ndarray:
        """Return P-Net's boxes in pixels of the image.

        Windows of different levels have an IoU of about FACTOR² at most, so the customary suppression
        across levels at 0.7 is left out.
        """
        heads = self._pnet.run(None, {"pixels": tile.pixels[None]})[0][0]
        scores = sigmoid(heads[0])
        rows, columns = np.nonzero(scores > THRESHOLDS[0])
        boxes = np.full((len(rows), 4), WINDOW, np.float32)
        boxes[:, 0], boxes[:, 1] = tile.left + STRIDE * columns, tile.top + STRIDE * rows
        keep = suppress(boxes, scores[rows, columns], THRESHOLDS[0], 0.5)
        return shift(boxes[keep], heads[1:, rows[keep], columns[keep]].T) * tile.zoom


def tiles(image: np.ndarray, min_face: float) -> Iterator[Tile]:
    """Cut the image pyramid into tiles that hold each of P-Net's windows once."""
    height, width = image.shape[:2]
    scale, level, overlap = min(WINDOW / min_face, MAX_SCALE), image, WINDOW - STRIDE
    while min(height, width) * scale >= WINDOW:
        rows, columns = int(height * scale) + 1, int(width * scale) + 1
        level = resize(level, columns, rows)
        zoom = np.array([width / columns, height / rows] * 2, np.float32)
        for top, left in product(range(0, rows - overlap, TILE), range(0, columns - overlap, TILE)):
            yield Tile(level[top : top + TILE + overlap, left : left + TILE + overlap], left, top, zoom)
        scale *= FACTOR


def judge(
    net: ort.InferenceSession, image: np.ndarray, boxes: np.ndarray, each: Map
) -> tuple[np.ndarray, np.ndarray]:
    """Run R-Net or O-Net on the boxes that touch the image, and return those boxes and their heads.

    A box that crosses the border is cropped to the image, not padded.
    """
    side, outputs = net.get_inputs()[0].shape[1], net.get_outputs()[0].shape[1]
    height, width = image.shape[:2]
    corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).round().clip(0, [width, height] * 2)
    visible = (corners[:, 2:] > corners[:, :2]).all(1)
    spans = corners[visible].astype(int).tolist()
    step = CROP_PIXELS // side**2

    def run(start: int) -> np.ndarray:
        crops = [resize(image[y0:y1, x0:x1], side, side) for x0, y0, x1, y1 in spans[start : start + step]]
        return net.run(None, {"pixels": np.array(crops)})[0]

    heads = each(run, range(0, len(spans), step))
    return boxes[visible], np.concatenate([np.empty((0, outputs), np.float32), *heads])


def resize(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Approximate INTER_AREA, which is slow at odd ratios, by a bilinear step and up to two halvings."""
    ratio = max(image.shape[1] / width, image.shape[0] / height)
    for factor in (4, 2, 1):
        if ratio > factor or factor == 1:
            image = cv2.resize(image, (width * factor, height * factor))
    return image


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)  # cannot overflow


def shift(boxes: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Move the left, top, right and bottom edges by `offsets`, which are fractions of the box's size."""
    near, far, size = offsets[:, :2], offsets[:, 2:], boxes[:, 2:]
    return np.hstack([boxes[:, :2] + near * size, (1 + far - near) * size])


def square(boxes: np.ndarray) -> np.ndarray:
    """Grow each box to a square about its centre."""
    side = boxes[:, 2:].max(1, keepdims=True)
    return np.hstack([boxes[:, :2] + (boxes[:, 2:] - side) / 2, side, side])


def suppress(boxes: np.ndarray, scores: np.ndarray, least: float, overlap: float) -> np.ndarray:
    """Index, best first, the boxes scoring above `least`, less those that overlap a better one (IoU)."""
    return np.asarray(cv2.dnn.NMSBoxes(boxes.tolist(), scores.tolist(), least, overlap), int)


def suppress_nested(boxes: np.ndarray, scores: np.ndarray, least: float, overlap: float) -> np.ndarray:
    """As `suppress`, but over the smaller box's area, which also removes a box inside another."""
    near, far, areas = boxes[:, :2], boxes[:, :2] + boxes[:, 2:], boxes[:, 2] * boxes[:, 3]
    rest = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > least)]
    keep = []
    while len(rest):
        best, rest = rest[0], rest[1:]
        keep.append(best)
        shared = (np.minimum(far[best], far[rest]) - np.maximum(near[best], near[rest])).clip(0).prod(1)
        rest = rest[shared <= overlap * np.minimum(areas[best], areas[rest])]
    return np.array(keep, int)
