"""The prepared format: a label table, and Parquet shards of encoded pixels."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, count
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from joblib import cpu_count

from headpose.geometry.crop import BOX, Box
from headpose.geometry.rotations import AXES
from headpose.storage import images
from headpose.storage.parallel import in_threads

LABELS, SUMMARY = "labels.parquet", "summary.json"
MATRIX = [f"r{row}{column}" for row in range(3) for column in range(3)]
SCHEMA = pa.schema(
    [(name, pa.string()) for name in ["name", "origin", "subject", "split", "dropped", "detail", "digest"]]
    + [(name, pa.float64()) for name in [*AXES, *BOX, "left", "top"]]
    + [("held_out", pa.bool_()), ("thumbnail", pa.binary())]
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


def read_faces(
    folder: Path, labels: pd.DataFrame, crop: Callable[[np.ndarray, Box], np.ndarray]
) -> Iterator[np.ndarray]:
    """Yield the crops of some rows of the label table, in its order, in batches decoded on all cores."""
    boxes = labels[BOX].to_numpy().copy()
    boxes[:, :2] -= labels[["left", "top"]].to_numpy()

    def decode(group: tuple[int, list[bytes]]) -> np.ndarray:
        first, encoded = group
        return np.stack([crop(images.decode(data), boxes[i]) for i, data in enumerate(encoded, first)])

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
