"""A task's last words. Kubernetes shows them as the pod's termination message."""

import os
from contextlib import suppress
from pathlib import Path

VARIABLE = "HEADPOSE_OUTCOME"


def leave_message(text: str) -> None:
    if (path := Path(os.environ.get(VARIABLE, "/dev/termination-log"))).is_file():
        with suppress(OSError):
            path.write_text(text, encoding="utf-8")
