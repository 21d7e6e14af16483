"""MTCNN face detection (Zhang, Zhang, Li, Qiao, 2016) on ONNX Runtime.

P-Net proposes windows over an image pyramid, R-Net rejects most, and O-Net gives the final boxes and
landmarks. Boxes are x, y, width, height throughout.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import onnxruntime as ort

THRESHOLDS = (0.6, 0.7, 0.7)  # the least face probability that P-Net, R-Net and O-Net pass
FACTOR = 0.709  # between the sides of two pyramid levels
WINDOW, STRIDE = 12, 2  # of P-Net, in pixels of a level
CALL_PIXELS = 40_000  # input to one network call: bounds memory, and keeps activations in cache


@dataclass(frozen=True)
class Faces:
    """The faces of one image, best score first, in pixels."""

    boxes: np.ndarray  # (n, 4): x, y, width, height; may reach beyond the image
    scores: np.ndarray  # (n,)
    landmarks: np.ndarray  # (n, 5, 2): eyes, nose, mouth corners; the image's left one first


class MTCNN:
    """A thread-safe detector over the graphs that `write_graphs` put in `folder`. 0 threads: all cores."""

    def __init__(self, folder: Path, threads: int = 0) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = threads
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._pnet, self._rnet, self._onet = (
            ort.InferenceSession(folder / f"{name}.onnx", options, providers=["CPUExecutionProvider"])
            for name in ("pnet", "rnet", "onet")
        )

    def detect(self, images: Sequence[np.ndarray], min_face: float = 20) -> list[Faces]:
        """Find faces of `min_face` pixels and more in RGB uint8 images of any sizes."""
        return [self._detect(image, min_face) for image in images]

    def _detect(self, image: np.ndarray, min_face: float) -> Faces:
        found = np.concatenate(
            [np.empty((0, 9), np.float32)] + [self._scan(level, image) for level in pyramid(image, min_face)]
        )
        found = found[suppress(found[:, :4], found[:, 4], THRESHOLDS[0], 0.7)]
        boxes = square(shift(found[:, :4], found[:, 5:]))

        boxes, heads = judge(self._rnet, image, boxes, 24)
        keep = suppress(boxes, sigmoid(heads[:, 0]), THRESHOLDS[1], 0.7)
        boxes = square(shift(boxes[keep], heads[keep, 1:5]))

        boxes, heads = judge(self._onet, image, boxes, 48)
        scores = sigmoid(heads[:, 0])
        landmarks = boxes[:, None, :2] + boxes[:, None, 2:] * heads[:, 5:].reshape(-1, 2, 5).swapaxes(1, 2)
        boxes = shift(boxes, heads[:, 1:5])
        keep = suppress_nested(boxes, scores, THRESHOLDS[2], 0.7)
        return Faces(boxes[keep], scores[keep], landmarks[keep])

    def _scan(self, level: np.ndarray, image: np.ndarray) -> np.ndarray:
        height, width = level.shape[:2]
        overlap = WINDOW - STRIDE
        step = max(CALL_PIXELS // width // STRIDE * STRIDE, 64)
        bands = (level[None, top : top + step + overlap] for top in range(0, height - overlap, step))
        heads = np.concatenate([self._pnet.run(None, {"pixels": band})[0][0] for band in bands], axis=1)
        rows, columns = np.nonzero(heads[0] > np.log(THRESHOLDS[0] / (1 - THRESHOLDS[0])))
        found = np.empty((len(rows), 9), np.float32)
        found[:, 0], found[:, 1], found[:, 2:4] = columns * STRIDE, rows * STRIDE, WINDOW
        found[:, :4] *= [image.shape[1] / width, image.shape[0] / height] * 2
        found[:, 4:] = heads[:, rows, columns].T
        found[:, 4] = sigmoid(found[:, 4])
        return found[suppress(found[:, :4], found[:, 4], THRESHOLDS[0], 0.5)]


def pyramid(image: np.ndarray, min_face: float) -> Iterator[np.ndarray]:
    height, width = image.shape[:2]
    scale = WINDOW / min_face
    while min(height, width) * scale >= WINDOW:
        image = cv2.resize(
            image, (int(width * scale + 1), int(height * scale + 1)), interpolation=cv2.INTER_AREA
        )
        yield image
        scale *= FACTOR


def judge(
    net: ort.InferenceSession, image: np.ndarray, boxes: np.ndarray, side: int
) -> tuple[np.ndarray, np.ndarray]:
    height, width = image.shape[:2]
    corners = (
        np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
        .round()
        .clip(0, [width, height] * 2)
        .astype(int)
    )
    inside = (corners[:, 2:] > corners[:, :2]).all(1)
    boxes, corners = boxes[inside], corners[inside].tolist()
    heads = [np.empty((0, net.get_outputs()[0].shape[1]), np.float32)]
    step = CALL_PIXELS // side**2
    for start in range(0, len(corners), step):
        crops = [
            cv2.resize(image[t:b, x:r], (side, side), interpolation=cv2.INTER_AREA)
            for x, t, r, b in corners[start : start + step]
        ]
        heads += net.run(None, {"pixels": np.array(crops)})
    return boxes, np.concatenate(heads)


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits))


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
