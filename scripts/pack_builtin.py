"""Make a model folder of the study `builtin` the package's own, at half the size.

Usage: python scripts/pack_builtin.py PROJECT/runs/renders-small-0/model
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import load_file, save

from headpose.datasets.lineage import Source, write_lineage
from headpose.datasets.rendered import subject_prefix
from headpose.inference.builtin import BUILTIN, builtin_folder
from headpose.inference.card import GRAPH, HEADS, WEIGHTS, Card
from headpose.study.compose import compose
from headpose.study.params import parse_study

LARGE = 2048  # numbers in a tensor that is worth halving. Biases and batch norm's statistics stay exact.


def halved(array: np.ndarray) -> np.ndarray:
    return array.astype(np.float16) if array.dtype == np.float32 and array.size >= LARGE else array


def halve_graph(source: Path, target: Path) -> None:
    """Store the weights in float16. ONNX Runtime casts them back once, when it loads the graph."""
    model = onnx.load(source)
    for tensor in model.graph.initializer:
        if (small := halved(onnx.numpy_helper.to_array(tensor))).dtype == np.float16:
            name, stored = tensor.name, f"{tensor.name}.half"
            tensor.CopyFrom(onnx.numpy_helper.from_array(small, stored))
            model.graph.node.insert(
                0, onnx.helper.make_node("Cast", [stored], [name], to=onnx.TensorProto.FLOAT)
            )
    onnx.save(model, target)


def main(model: Path) -> None:
    card, study = Card.load(model), parse_study(compose(BUILTIN), BUILTIN)
    if {about["kind"] for about in card.data.values()} != {"rendered"} or not card.commit:
        sys.exit(
            f"{model} must be trained on renders alone, with HEADPOSE_COMMIT set to this checkout's commit."
        )
    seeds = [dataset.render.seed for dataset in study.datasets.values() if dataset.render]
    with tempfile.TemporaryDirectory() as scratch:  # without MTCNN's graphs, which the card must not list
        folder = Path(scratch)
        for file in WEIGHTS, HEADS:
            (folder / file).write_bytes(
                save({key: halved(value) for key, value in load_file(model / file).items()})
            )
        halve_graph(model / GRAPH, folder / GRAPH)
        write_lineage(folder, [Source("rendered", people=[], prefixes=[*map(subject_prefix, seeds)])])
        replace(card, study=BUILTIN).save(folder)
        for file in folder.iterdir():
            shutil.copyfile(file, builtin_folder() / file.name)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
