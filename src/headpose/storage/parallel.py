"""Work ahead of a consumer, in order and in bounded memory."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any


def in_threads[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], threads: int, ahead: int
) -> Iterator[Result]:
    """Yield what `work` gives for each item, with up to `ahead` more under way."""
    with ThreadPoolExecutor(threads) as pool:
        pending = deque[Future[Result]]()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def read_ahead[Item](items: Iterable[Item], ahead: int) -> Generator[Item, None, None]:
    """Yield the items, while another thread makes up to `ahead` more. Closing this stops that thread."""
    if not ahead:
        yield from items
        return
    made, wanted, end = SimpleQueue[Any](), SimpleQueue[None](), object()

    def make() -> None:
        try:
            for item in items:
                made.put(item)
                wanted.get()
                if closed:
                    break
        finally:
            made.put(end)

    closed = False
    with ThreadPoolExecutor(1) as pool:
        for _ in range(ahead):
            wanted.put(None)
        maker = pool.submit(make)
        try:
            while (item := made.get()) is not end:
                yield item
                wanted.put(None)
        finally:
            closed = True
            wanted.put(None)
        maker.result()
