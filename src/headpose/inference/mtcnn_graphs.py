"""Build MTCNN's three networks as ONNX graphs, straight from the original weights.

Each graph takes `pixels`, RGB uint8 of shape (n, height, width, 3), and returns `heads`, whose axis 1
holds the face logit, four box offsets and, for O-Net, the landmarks' five x and five y.
"""

import io
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import joblib
import lz4.frame
import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

# Input side (None: any), and the max pool's window after each convolution (0: none).
NETWORKS: dict[str, tuple[int | None, tuple[int, ...]]] = {
    "pnet": (None, (2, 0, 0)),
    "rnet": (24, (3, 3, 0)),
    "onet": (48, (3, 3, 2, 0)),
}
BLOCK = 16  # channels in a block with AVX-512; a multiple of AVX2's 8


class Graph:
    """A list of ONNX nodes that names its own tensors."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, op: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        """Append a node, whose inputs are tensor names or constants, and return its output's name."""
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        output = f"{op.lower()}{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, names, [output], **attributes))
        return output

    def constant(self, value: np.ndarray) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(value.astype(np.float32), name))
        return name

    def conv(self, x: str, kernel: np.ndarray, bias: np.ndarray) -> str:
        """Convolve with a kernel in Keras layout: (height, width, inputs, outputs)."""
        return self.add("Conv", x, kernel.transpose(3, 2, 0, 1), bias)

    def scale(self, x: str, factors: np.ndarray) -> str:
        """Multiply each channel by its factor."""
        return self.add("Conv", x, factors.reshape(-1, 1, 1, 1), group=factors.size)

    def prelu(self, x: str, slope: np.ndarray) -> str:
        """Return PReLU as x + (1 - slope) relu(-x).

        ONNX Runtime fuses this into two convolutions in its blocked channel layout. Its own PRelu leaves
        that layout and costs more than the layer before it.
        """
        below_zero = self.add("Relu", self.scale(x, -np.ones(slope.size)))
        return self.add("Add", self.scale(below_zero, 1 - slope), x)

    def pooled_layer(self, x: str, kernel: np.ndarray, bias: np.ndarray, slope: np.ndarray, pool: int) -> str:
        """Convolve, pool, and only then take PReLU, on a quarter of the pixels, with the same result.

        A rising PReLU commutes with the maximum. One with a negative slope a is max(x, a x), so a x is
        pooled too, in a channel that would have been padding.
        """
        falling, width = np.flatnonzero(slope < 0), slope.size
        twins = np.hstack([np.eye(width), np.diag(slope)[:, falling]])
        x = self.pool(self.conv(x, widen(kernel @ twins), widen(bias @ twins)), pool)
        rise = widen(widen(-np.eye(width)), axis=0)  # relu(-x), or relu(twin - x)
        rise[width + np.arange(falling.size), falling] = 1
        above = self.add("Relu", self.add("Conv", x, rise.T[..., None, None]))
        return self.add("Add", self.scale(above, widen(1 - slope.clip(min=0))), x)

    def pool(self, x: str, window: int) -> str:
        return self.add("MaxPool", x, kernel_shape=[window, window], strides=[2, 2], ceil_mode=1)


def read_weights(name: str) -> list[np.ndarray]:
    """Return a network's arrays in layer order. Importing `mtcnn` would need TensorFlow."""
    path = distribution("mtcnn").locate_file(f"mtcnn/assets/weights/{name}.lz4")
    stored = io.BytesIO(lz4.frame.decompress(Path(str(path)).read_bytes()))
    return [array.astype(np.float64) for array in joblib.load(stored)]


def widen(array: np.ndarray, axis: int = -1) -> np.ndarray:
    """Pad channels with zeros to whole blocks, without which ONNX Runtime leaves its blocked layout."""
    padding = [(0, 0)] * array.ndim
    padding[axis] = (0, -array.shape[axis] % BLOCK)
    return np.pad(array, padding)


def build(name: str) -> ModelProto:
    """Return the network `name`, with the pixel normalisation folded into its first layer."""
    side, pools = NETWORKS[name]
    weights = read_weights(name)
    weights[0] /= 128
    weights[1] -= 127.5 * weights[0].sum((0, 1, 2))

    graph = Graph()
    x = graph.add("Cast", graph.add("Transpose", "pixels", perm=[0, 3, 1, 2]), to=TensorProto.FLOAT)
    for layer, pool in enumerate(pools):
        kernel, bias, slope, *weights = weights
        kernel = widen(kernel, axis=-2) if layer else kernel
        if pool and (slope < 0).sum() <= -slope.size % BLOCK:
            x = graph.pooled_layer(x, kernel, bias, slope.ravel(), pool)
        else:
            x = graph.prelu(graph.conv(x, widen(kernel), widen(bias)), widen(slope))
            x = graph.pool(x, pool) if pool else x
    if side:
        matrix, bias, slope, *weights = weights
        # The 3×3 map was flattened as (column, row, channel) in training, and is the reverse here.
        matrix = matrix.reshape(3, 3, -1, len(bias)).transpose(2, 1, 0, 3).reshape(matrix.shape)
        x = graph.add("PRelu", graph.add("Gemm", graph.add("Flatten", x), matrix, bias), slope)

    # One layer for all heads. A softmax over two classes is the sigmoid of their difference.
    kernel, bias = (
        np.concatenate([np.diff(parts[-1]), *parts[:-1]], axis=-1) for parts in (weights[::2], weights[1::2])
    )
    x = graph.add("Gemm", x, kernel, bias) if side else graph.conv(x, kernel, bias)
    graph.nodes[-1].output[0] = "heads"

    pixels = helper.make_tensor_value_info("pixels", TensorProto.UINT8, ["n", side, side, 3])
    shape = ("n", len(bias)) if side else ("n", len(bias), "rows", "columns")
    heads = helper.make_tensor_value_info("heads", TensorProto.FLOAT, shape)
    body = helper.make_graph(graph.nodes, name, [pixels], [heads], graph.constants)
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def write_graphs(folder: Path) -> None:
    """Write pnet.onnx, rnet.onnx and onet.onnx into `folder`, the same bytes every time."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in NETWORKS:
        (folder / f"{name}.onnx").write_bytes(build(name).SerializeToString())
