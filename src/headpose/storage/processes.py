"""Share work among all cores, with a progress bar."""

from collections.abc import Callable, Iterator, Sequence

from joblib import Parallel, cpu_count, delayed

from headpose.storage.progress import progress


def in_processes[Item, Result](
    work: Callable[[Sequence[Item]], Result], items: Sequence[Item], title: str, unit: str, chunk: int
) -> Iterator[Result]:
    """Yield what `work` gives for each chunk of the items, from all cores."""
    chunks = [items[start : start + chunk] for start in range(0, len(items), chunk)]
    workers = max(1, min(cpu_count(), len(chunks) // 3))  # a worker takes a second to start
    results = Parallel(workers, return_as="generator", batch_size=1)(delayed(work)(each) for each in chunks)
    with progress(title, len(items), unit) as bar:
        for each, result in zip(chunks, results, strict=True):
            yield result
            bar.update(len(each))
