"""The pose network, on ONNX Runtime."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from headpose import rotations
from headpose.errors import HeadposeError

PIXELS_PER_RUN = 4 * 224**2  # larger batches fall out of the CPU's cache


@contextmanager
def loading(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # ONNX Runtime's error types share no base class
        raise HeadposeError(f"{path} cannot be loaded ({error}). Copy the model folder again.") from None


class PoseGraph:
    """From cropped faces, RGB bytes of shape (n, size, size, 3), to rotations (n, 3, 3)."""

    def __init__(self, path: Path, threads: int = 0) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads or cv2.getNumberOfCPUs()  # which respects a container's limit
        options.add_session_config_entry("session.force_spinning_stop", "1")  # leave the cores to decoding
        gpu = [name for name in onnxruntime.get_available_providers() if name == "CUDAExecutionProvider"]
        with loading(path):
            self.session = onnxruntime.InferenceSession(path, options, [*gpu, "CPUExecutionProvider"])

    def __call__(self, faces: np.ndarray) -> np.ndarray:
        step = max(PIXELS_PER_RUN // faces.shape[1] ** 2, 1)
        runs = [self.session.run(None, {"faces": faces[i : i + step]})[0] for i in range(0, len(faces), step)]
        return rotations.project(np.concatenate([np.empty((0, 3, 3)), *runs]))
