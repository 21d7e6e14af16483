"""What a command costs, from the start of its process."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

HEADPOSE = Path(sys.executable).with_name("headpose")
# A child inherits its parent's peak memory, so a small process starts the command and reports on it.
REPORTER = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, file=open(sys.argv[1], "w"))
sys.exit(status != 0)"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    output: str


def cost(*command: object) -> Cost:
    with tempfile.NamedTemporaryFile("r") as report, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        arguments = [sys.executable, "-S", "-c", REPORTER, report.name, *map(str, command)]
        done = subprocess.run(arguments, stdout=output, stderr=subprocess.PIPE, text=True)
        seconds = time.perf_counter() - start
        if done.returncode:
            sys.exit(f"Failed: {command}\n{done.stderr}")
        output.seek(0)
        cpu_seconds, megabytes = map(float, report.read().split())
        return Cost(seconds, cpu_seconds, megabytes, output.read())
