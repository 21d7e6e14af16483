"""CUDA graphs. A step is thousands of small kernels, and launching them takes longer than running them."""

import logging
import warnings
from collections.abc import Callable

import torch

from headpose.training.batch import Batch

WARM_UP = 3  # calls, in which optimisers make their state and cuDNN chooses its kernels

log = logging.getLogger(__name__)


class Replayed[Result]:
    """Calls a function a few times, records its kernels once, and replays them from then on.

    Batches must keep their shapes, and a result lasts until the next call. A function that waits for the
    GPU, as a user's own loss may, cannot be recorded, and is simply called.
    """

    def __init__(self, function: Callable[[Batch], Result]) -> None:
        self.function, self.stream = function, torch.cuda.Stream()
        self.calls, self.recordable = 0, False
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: Batch) -> Result:
        if self.graph is None:
            self.calls += 1
            if self.calls <= WARM_UP:
                return self.rehearse(batch)
            if not (self.recordable and self.record(batch)):
                return self.function(batch)
        for recorded, new in zip(self.batch, batch, strict=True):
            if recorded is not None and new is not None:
                recorded.copy_(new)
        assert self.graph
        self.graph.replay()
        return self.result

    def rehearse(self, batch: Batch) -> Result:
        """Call it on the stream that will record it, and note whether it waits for the GPU."""
        torch.cuda.synchronize()
        with warnings.catch_warnings(record=True, action="always") as said, torch.cuda.stream(self.stream):
            torch.cuda.set_sync_debug_mode("warn")
            try:
                result = self.function(batch)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.synchronize()
        waits = [each for each in said if "called a synchronizing" in str(each.message)]
        self.recordable = not waits
        if waits and self.calls == WARM_UP:
            log.info(f"{waits[0].filename}, line {waits[0].lineno}, waits for the GPU, which slows training.")
        return result

    def record(self, batch: Batch) -> bool:
        self.batch, graph = batch.map(torch.clone), torch.cuda.CUDAGraph()
        try:
            # Thread-local, since the loader's thread goes on pinning memory.
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="thread_local"):
                self.result = self.function(self.batch)
        except torch.OutOfMemoryError:  # a graph keeps a pool of its own
            self.recordable = False
            return False
        self.graph = graph
        return True
