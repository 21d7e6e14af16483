"""One view of several workers: a line for each, below what has happened so far."""

import shutil
import sys
import time

EVERY = {True: 0.5, False: 60}  # seconds between two views, on a terminal and in a log


def duration(seconds: float) -> str:
    for unit, size, least in ("days", 86_400, 2), ("h", 3600, 1.5), ("min", 60, 1.5):
        if (count := seconds / size) >= least:
            return f"{count:.1f} {unit}" if count < 9.95 else f"{count:,.0f} {unit}"
    return f"{seconds:.0f} s"


class View:
    def __init__(self) -> None:
        self.running: dict[str, str] = {}  # from a piece of work to its progress
        self.summary = ""
        self.live, self.drawn, self.shown_at = sys.stderr.isatty(), 0, time.monotonic()

    def say(self, text: str) -> None:
        """Print a line that stays."""
        self.write([text], self.lines() if self.live else [])

    def refresh(self) -> None:
        if time.monotonic() - self.shown_at >= EVERY[self.live]:
            self.shown_at = time.monotonic()
            self.write(*(([], self.lines()) if self.live else (self.lines(), [])))

    def clear(self) -> None:
        self.running.clear()
        self.write([], [])

    def lines(self) -> list[str]:
        working = [f"  {text}" for text in self.running.values()]
        return [*working, self.summary] if working and self.summary else working

    def write(self, lasting: list[str], passing: list[str]) -> None:
        """Draw over the passing lines of the last time. They must not wrap or scroll, or some would stay."""
        width, height = shutil.get_terminal_size()
        passing = [shortened(line, width - 1) for line in passing[1 - height :]]
        sys.stderr.write(f"\r\x1b[{self.drawn}A\x1b[J" if self.drawn else "")
        print(*(f"{line}\n" for line in lasting + passing), sep="", end="", file=sys.stderr, flush=True)
        self.drawn = len(passing)


def shortened(line: str, width: int) -> str:
    return line if len(line) <= width else f"{line[: width - 1]}…"
