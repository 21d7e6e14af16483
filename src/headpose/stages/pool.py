"""Run work in long-lived processes, several jobs at a time. It needs neither DVC nor MLflow.

with Pool(project, 4) as pool:
    failures = [each.failure for each in pool.run(Graph(study).work) if each.failure]
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from queue import Empty, SimpleQueue
from typing import IO, NamedTuple, Self, cast

from headpose.stages.run import record_failure
from headpose.stages.shares import shares
from headpose.stages.view import View
from headpose.stages.work import Work
from headpose.study.project import Project

PLAIN_BARS = {"TQDM_NCOLS": "0", "TQDM_NROWS": "99"}  # only their figures, on a terminal of any size


class Outcome(NamedTuple):
    work: Work
    seconds: float
    said: str  # to the user
    failure: str | None


class Worker:
    """A share of the machine, and the process that uses it. Its answers go to a queue."""

    def __init__(self, project: Project, share: dict[str, str], answers: SimpleQueue) -> None:
        self.project, self.share, self.answers = project, share, answers
        self.process: subprocess.Popen | None = None

    def give(self, work: Work) -> None:
        if self.process is None or self.process.poll() is not None:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", "headpose.stages.worker", self.project.root],
                env=os.environ | PLAIN_BARS | self.share,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
            )
        self.work, self.since = work, time.monotonic()
        threading.Thread(target=self.follow, args=[self.process], daemon=True).start()

    def follow(self, process: subprocess.Popen) -> None:
        with suppress(BrokenPipeError):
            cast(IO, process.stdin).write(f"{json.dumps(self.work)}\n".encode())
        for line in (each for each in cast(IO, process.stdout) if each.endswith(b"\n")):
            kind, text = json.loads(line)
            self.answers.put((self, kind, text))
            if kind in ("done", "failed"):
                return
        self.answers.put((self, "died", cause_of_death(process.wait())))

    def dismiss(self) -> None:
        """Ask the process to end. A training first saves a checkpoint."""
        if self.process:
            cast(IO, self.process.stdin).close()

    def wait(self) -> None:
        if self.process:
            self.process.wait()


def cause_of_death(status: int) -> str:
    if status >= 0:
        return "its process stopped before it was done."
    name = signal.Signals(-status).name
    return f"its process was ended by {name}." + " Is there memory for this many jobs?" * (name == "SIGKILL")


class Pool:
    def __init__(self, project: Project, jobs: int) -> None:
        self.project, self.view, self.answers = project, View(), SimpleQueue[tuple[Worker, str, str]]()
        self.workers = [Worker(project, share, self.answers) for share in shares(jobs)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """A second Ctrl-C does not wait for the checkpoints."""
        try:
            for worker in self.workers:
                worker.dismiss()
            self.view.clear()
            for worker in self.workers:
                worker.wait()
        finally:
            for process in filter(None, (worker.process for worker in self.workers)):
                process.kill()

    def run(self, work: Iterable[Work], begin: Callable[[Work], bool] = bool) -> Iterator[Outcome]:
        """Yield each outcome as it comes. `begin` is asked whether a piece must run, when its turn has come.

        A job's stages keep their order, and other work runs alone. A failure ends its job, or else the run.
        """
        for of_jobs, pieces in groupby(work, lambda each: each.is_job):
            queues = defaultdict[str, deque[Work]](deque)
            for piece in pieces:
                queues[piece.name if of_jobs else ""].append(piece)
            for outcome in self.side_by_side(deque(queues.values()), begin):
                yield outcome
                if outcome.failure and not of_jobs:
                    return

    def side_by_side(self, waiting: deque[deque[Work]], begin: Callable[[Work], bool]) -> Iterator[Outcome]:
        busy: dict[Worker, deque[Work]] = {}
        while True:
            while waiting and (worker := next((each for each in self.workers if each not in busy), None)):
                if not (queue := waiting.popleft()):
                    continue
                if begin(work := queue.popleft()):
                    worker.give(work)
                    busy[worker], self.view.running[str(work)] = queue, str(work)
                else:
                    waiting.appendleft(queue)
            if not busy:
                return
            worker, outcome = self.next_outcome()
            yield outcome
            rest = busy.pop(worker)
            if outcome.failure:
                worker.dismiss()  # a GPU's faults outlast the job that caused them
                worker.wait()
            else:
                waiting.appendleft(rest)

    def next_outcome(self) -> tuple[Worker, Outcome]:
        while True:
            self.view.refresh()
            try:
                worker, kind, text = self.answers.get(timeout=0.5)
            except Empty:
                continue
            work, seconds = worker.work, time.monotonic() - worker.since
            if kind == "progress":
                self.view.running[str(work)] = text if work.name in text else f"{work}: {text}"
            elif kind == "message":
                self.view.say(text if work.name in text else f"{work.name}: {text}")
            else:
                del self.view.running[str(work)]
                if kind == "died":
                    text = record_failure(self.project, work, text) if work.is_job else f"{work}: {text}"
                said, failure = (text, None) if kind == "done" else ("", text)
                return worker, Outcome(work, seconds, said, failure)
