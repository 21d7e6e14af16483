"""Write a network as ONNX, and check the file against torch."""

import warnings
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from headpose.errors import HeadposeError
from headpose.geometry import rotations
from headpose.inference.graph import PoseGraph
from headpose.models.network import PoseNetwork

TOLERANCE = 0.05  # degrees


class FromPixels(nn.Module):
    """Takes faces as they are cropped: RGB bytes of shape (n, size, size, 3)."""

    def __init__(self, network: PoseNetwork, added_error: float) -> None:
        super().__init__()
        self.network, self.added_error = network, added_error

    def forward(self, faces: Tensor) -> tuple[Tensor, ...]:
        matrices, log_errors, *framing = self.network(faces.permute(0, 3, 1, 2).float() / 255)
        pose = matrices, ((2 * log_errors).exp() + self.added_error**2).sqrt().clamp(max=180)
        return (*pose, framing[0], framing[1].sigmoid()) if framing else pose


def write_onnx(network: PoseNetwork, faces: np.ndarray, path: Path, added_error: float = 0) -> None:
    """Write the graph, with a free batch size, and compare it with torch on these faces.

    `added_error` is one that validation could not show, in degrees, and independent of the network's own.
    """
    module = FromPixels(network, added_error).eval()
    pair = torch.from_numpy(faces[[0, -1]])  # a batch of one would freeze the batch size
    outputs = ["matrices", "expected_errors", *(["landmarks", "presence"] if network.frame_head else [])]
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        # The tracing exporter is many times quicker than the default one.
        torch.onnx.export(
            module,
            (pair,),
            path,
            input_names=["faces"],
            output_names=outputs,
            dynamic_axes={name: {0: "n"} for name in ("faces", *outputs)},
            opset_version=18,
            dynamo=False,
        )
        expected = rotations.project(module(torch.from_numpy(faces))[0].numpy())
    if not (gap := rotations.geodesic(PoseGraph(path)(faces).rotations, expected).max()) <= TOLERANCE:
        raise HeadposeError(
            f"The ONNX file differs from torch by {gap:.3f}°, more than {TOLERANCE}°. "
            "Look in the network for control flow that depends on its input."
        )
