"""The prepared format: a label table, and Parquet shards of encoded pixels."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from joblib import cpu_count

from headpose.geometry.crop import BOX, Crop, View, Window
from headpose.geometry.face import LANDMARKS, mean_landmarks
from headpose.geometry.rotations import AXES
from headpose.storage import images
from headpose.storage.parallel import in_threads

LABELS, SUMMARY = "labels.parquet", "summary.json"
MATRIX = [f"r{row}{column}" for row in range(3) for column in range(3)]
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ["name", "origin", "subject", "split", "dropped", "detail", "digest"]]
    + [(name, pa.float64()) for name in [*AXES, *BOX, "left", "top"]]
    + [("held_out", pa.bool_()), ("thumbnail", pa.binary()), ("landmarks", pa.binary())]
)
PIXELS = pa.schema([("pixels", pa.large_binary())])
SHARD_BYTES = 256 * 2**20


def write_pixels(chunks: Iterable[list[dict]], folder: Path) -> pd.DataFrame:
    """Write the rows' pixels, a row group for each chunk, and return the rest: the label table.

    Row i of the table is row i of the shards, taken in order. A dropped sample has no pixels.
    """
    tables, remaining = [], iter(chunks)
    for number, first in zip(count(), remaining):
        path, size = folder / f"shard-{number:04}.parquet", 0
        with pq.ParquetWriter(
            path, PIXELS, compression="none", use_dictionary=False, write_statistics=False
        ) as shard:
            for rows in chain([first], remaining):
                tables.append(pa.Table.from_pylist(rows, SCHEMA))
                shard.write_table(pixels := pa.Table.from_pylist(rows, PIXELS))
                if (size := size + pixels.nbytes) > SHARD_BYTES:
                    break
    return pa.concat_tables(tables).combine_chunks().to_pandas()


def read_labels(folder: Path) -> pd.DataFrame:
    return pd.read_parquet(folder / LABELS)


def matrices(labels: pd.DataFrame) -> np.ndarray:
    return labels[MATRIX].to_numpy().reshape(-1, 3, 3)


def pack_landmarks(points: np.ndarray) -> bytes:
    return points.astype("<f4").tobytes()


def landmarks(labels: pd.DataFrame, crop: Crop) -> np.ndarray:
    """Return each face's landmarks in its crop. One that has none gets the mean face's, in its box."""
    marks = []
    for packed, rotation, box in zip(labels.landmarks, matrices(labels), labels[BOX].to_numpy(), strict=True):
        known = isinstance(packed, bytes)
        points = np.frombuffer(packed, "<f4").reshape(-1, 2) if known else mean_landmarks(rotation, box)
        marks.append(crop.from_image(points, Window.of(box)))
    return np.reshape(marks, (-1, LANDMARKS, 2))


def read_faces(folder: Path, labels: pd.DataFrame, crop: Crop) -> Iterator[np.ndarray]:
    """Yield the crops of some rows of the label table, in its order, in batches."""
    return map_faces(folder, labels, lambda views: np.stack([crop.cut(*view) for view in views]))


def map_faces[Result](
    folder: Path, labels: pd.DataFrame, work: Callable[[list[View]], Result]
) -> Iterator[Result]:
    """Yield what `work` gives for each batch of the rows' stored pixels and windows, on all cores."""
    boxes = labels[BOX].to_numpy().copy()
    boxes[:, :2] -= labels[["left", "top"]].to_numpy()

    def decode(group: tuple[int, list[bytes]]) -> Result:
        first, encoded = group
        return work([(images.decode(data), Window.of(boxes[i])) for i, data in enumerate(encoded, first)])

    return in_threads(decode, read_pixels(folder, labels.index.to_numpy()), cpu_count(), ahead=cpu_count())


def read_pixels(folder: Path, rows: np.ndarray) -> Iterator[tuple[int, list[bytes]]]:
    """Yield the encoded pixels of ascending rows by row group, with the position in `rows` of the first."""
    start = 0
    for path in sorted(folder.glob("shard-*.parquet")):
        with pq.ParquetFile(path) as shard:
            for group in range(shard.num_row_groups):
                end = start + shard.metadata.row_group(group).num_rows
                first, last = np.searchsorted(rows, [start, end])
                if last > first:
                    yield (
                        first,
                        shard.read_row_group(group)["pixels"].take(rows[first:last] - start).to_pylist(),
                    )
                start = end
