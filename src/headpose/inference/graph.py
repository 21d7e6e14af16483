"""The pose network, on ONNX Runtime."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import onnxruntime

from headpose.errors import HeadposeError
from headpose.geometry import single
from headpose.geometry.face import LANDMARKS, SIDE_POINTS

PIXELS_PER_RUN = 4 * 224**2  # larger batches fall out of the CPU's cache
MIRROR = np.array([-1.0, 1.0, 1.0])
OTHER_SIDE = [*range(SIDE_POINTS, 2 * SIDE_POINTS), *range(SIDE_POINTS), *range(2 * SIDE_POINTS, LANDMARKS)]


@contextmanager
def loading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's error types share no base class
        raise HeadposeError(f"{path} cannot be loaded ({error}). Copy the model folder again.") from None


class Estimates(NamedTuple):
    rotations: np.ndarray  # (n, 3, 3)
    expected_errors: np.ndarray  # (n,): geodesic, in degrees
    # From a network that frames itself:
    landmarks: np.ndarray = np.empty(0)  # (n, LANDMARKS, 2), from −1 to 1 across the crop
    presence: np.ndarray = np.empty(0)  # (n,): the probability that a head is there


class PoseGraph:
    """From cropped faces, RGB bytes of shape (n, size, size, 3), to their estimates."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or cv2.getNumberOfCPUs()  # which respects a container's limit
        options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to decoding
        gpu = [name for name in onnxruntime.get_available_providers() if name == "CUDAExecutionProvider"]
        if gpu:
            onnxruntime.preload_dlls()  # or it misses the CUDA libraries that pip has installed
        with loading(path):
            self.session = onnxruntime.InferenceSession(path, options, [*gpu, "CPUExecutionProvider"])
        self.frames_itself = len(self.session.get_outputs()) == len(Estimates._fields)

    def __call__(self, faces: np.ndarray) -> Estimates:
        step = max(PIXELS_PER_RUN // faces.shape[1] ** 2, 1)
        runs = [self.session.run(None, {"faces": faces[i : i + step]}) for i in range(0, len(faces), step)]
        matrices, *others = runs[0] if len(runs) == 1 else map(np.concatenate, zip(*runs, strict=True))
        return Estimates(np.array([single.project(each) for each in matrices.astype(float)]), *others)

    def in_a_mirror(self, faces: np.ndarray) -> Estimates:
        """Estimate the faces' mirror images with a self-framing network, and mirror the answers back."""
        matrices, errors, landmarks, presence = self(np.array([cv2.flip(face, 1) for face in faces]))
        return Estimates(
            MIRROR[:, None] * matrices * MIRROR, errors, landmarks[:, OTHER_SIDE] * MIRROR[:2], presence
        )
