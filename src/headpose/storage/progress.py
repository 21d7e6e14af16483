"""Progress bars."""

import sys

from tqdm import tqdm


def progress(title: str, total: int | None, unit: str, done: int = 0) -> tqdm:
    """Return a bar with the time left. Quick work shows none, and a log gets a line now and then."""
    interval = 0.2 if sys.stderr.isatty() else 15
    timing = {"mininterval": interval, "miniters": 1, "delay": 1, "smoothing": 0.05}
    return tqdm(desc=title, total=total, initial=done, unit=f" {unit}", **timing)
