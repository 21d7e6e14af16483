"""A process of the pool. It does one piece of work after another, and so loads each library only once.

It reads a line of JSON for each piece, and answers in lines of [kind, text]. The end of its input stops it,
so it outlives no pool.
"""

import atexit
import gc
import io
import json
import os
import re
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Literal, NoReturn

from headpose.errors import HeadposeError
from headpose.process import guarded
from headpose.stages.run import run
from headpose.stages.work import Work
from headpose.study import plugins
from headpose.study.project import Project

GRACE = 60  # seconds in which to end a step and save a checkpoint

Kind = Literal["progress", "message", "done", "failed"]


class Relay(io.TextIOBase):
    """Stands in for the terminal, and passes lines and progress bars on to the pool."""

    encoding = "utf-8"

    def __init__(self, pipe: IO[bytes]) -> None:
        self.pipe, self.line, self.lock = pipe, "", threading.RLock()

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return 2

    def write(self, text: str) -> int:
        *whole, self.line = re.sub(r"\x1b\[[\d;]*[A-Za-z]", "", self.line + text).split("\n")
        for line in (each for each in whole if each.strip() and "\r" not in each):
            self.send("message", line)
        if "\r" in self.line:  # a bar, which draws over itself
            self.send("progress", self.line.rpartition("\r")[2].strip())
            self.line = ""
        return len(text)

    def send(self, kind: Kind, text: str) -> None:
        with self.lock, suppress(BrokenPipeError):  # without the pool, there is still a checkpoint to save
            self.pipe.write(f"{json.dumps([kind, text])}\n".encode())


def listen(pipe: IO[bytes], orders: SimpleQueue[Work | None]) -> None:
    for line in pipe:
        orders.put(Work(*json.loads(line)))
    orders.put(None)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(GRACE)
    os._exit(1)


def stop(*_: object) -> NoReturn:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit(128 + signal.SIGTERM)


def start_afresh() -> None:
    """Leave the next job none of this one's plugins, compiled code or GPU memory."""
    plugins.run_file.cache_clear()
    folders = {f"{folder}{os.sep}" for folder in plugins.FOLDERS}
    for name, module in sys.modules.copy().items():
        file, stem = getattr(module, "__dict__", {}).get("__file__"), name.replace(".", os.sep)
        found_in = str(file).removesuffix(".py").removesuffix(f"{os.sep}__init__").removesuffix(stem)
        if found_in in folders and name.partition(".")[0] != "headpose":
            del sys.modules[name]
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.compiler.reset()
        gc.collect()
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def serve(orders: SimpleQueue[Work | None], relay: Relay) -> None:
    project = Project(Path.cwd())
    while work := orders.get():
        try:
            said = run(project, work, alone=False)
        except (HeadposeError, OSError) as error:
            relay.send("failed", str(error))
        else:
            start_afresh()
            relay.send("done", said or "")


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the pool's to handle
    signal.signal(signal.SIGTERM, stop)
    atexit.register(os._exit, 1)  # after the other handlers: taking torch apart would take seconds
    os.chdir(sys.argv[1])
    incoming, relay = os.fdopen(os.dup(0), "rb"), Relay(os.fdopen(os.dup(1), "wb", buffering=0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a library or its child prints is no answer
    sys.stdout = sys.stderr = relay
    orders = SimpleQueue[Work | None]()
    threading.Thread(target=listen, args=[incoming, orders], daemon=True).start()
    try:
        guarded(lambda: serve(orders, relay))
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)


if __name__ == "__main__":
    main()
