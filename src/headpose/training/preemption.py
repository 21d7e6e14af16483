"""SIGTERM, put off until the training step is over."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

EXIT_STATUS = 128 + signal.SIGTERM


@contextmanager
def deferred_sigterm() -> Iterator[threading.Event]:
    """Yield an event that SIGTERM sets, in place of ending the process."""
    received = threading.Event()
    if threading.current_thread() is not threading.main_thread():  # only the main thread gets signals
        yield received
        return
    previous = signal.signal(signal.SIGTERM, lambda *_: received.set())
    try:
        yield received
    finally:
        signal.signal(signal.SIGTERM, previous)
