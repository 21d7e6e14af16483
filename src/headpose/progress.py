"""Progress bars and work on all cores."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from joblib import Parallel, cpu_count, delayed
from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def progress(title: str, total: int, unit: str, done: int = 0) -> tqdm:
    """Return a bar with the time left, which writes rarely when it goes to a log."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(
        desc=title,
        total=total,
        initial=done,
        unit=f" {unit}",
        mininterval=interval,
        miniters=1,
        smoothing=0.05,
    )


def on_all_cores(
    work: Callable[[Sequence[Item]], Result], items: Sequence[Item], title: str, unit: str, chunk: int
) -> Iterator[Result]:
    """Yield, in order, what `work` gives for each chunk of the items."""
    chunks = [items[start : start + chunk] for start in range(0, len(items), chunk)]
    workers = max(1, min(cpu_count(), len(chunks) // 3))  # a worker takes a second to start
    results = Parallel(workers, return_as="generator", batch_size=1)(delayed(work)(each) for each in chunks)
    with progress(title, len(items), unit) as bar:
        for each, result in zip(chunks, results, strict=True):
            yield result
            bar.update(len(each))
