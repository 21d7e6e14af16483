"""Learning curves in MLflow: live during training, and restored from the history afterwards."""

import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import isclose

import psutil
from mlflow import MlflowClient
from mlflow.entities import Metric, Run

from headpose.inference.card import WEIGHTS
from headpose.registry.store import DIVERGED, TRAINED, Store, find_or_create, open_store
from headpose.storage.files import file_digest
from headpose.study.project import History, Project

HEARTBEAT = "headpose.heartbeat"  # the host, process and time of a job's last sign of life
BEAT, SILENCE = 60, 600  # seconds

log = logging.getLogger(__name__)


def log_history(store: Store, run: Run, history: History) -> None:
    """Log the epochs that the run does not have yet."""
    logged = {metric.step for metric in store.client.get_metric_history(run.info.run_id, "val_geodesic")}
    points = [
        Metric(key, value, run.info.start_time + int(1000 * row["seconds"]), int(row["epoch"]))
        for row in history
        if row["epoch"] not in logged
        for key, value in row.items()
        if key != "epoch"
    ]
    if points:
        store.client.log_batch(run.info.run_id, metrics=points)


def open_run(store: Store, key: str, history: History) -> Run | None:
    """Return the job's unfinished run. One with other curves is of an attempt that was given up."""
    errors = {row["epoch"]: row["val_geodesic"] for row in history}
    for run in (each for each in store.runs_of(key) if TRAINED not in each.data.tags):
        curve = store.client.get_metric_history(run.info.run_id, "val_geodesic")
        if all(isclose(errors.get(point.step, point.value), point.value) for point in curve):
            return run
        store.client.delete_run(run.info.run_id)
    return None


def job_run(store: Store, job: str, key: str, weights: str, history: History) -> Run:
    """Return the one run of these weights, with its curves, and as long as its training was."""
    unfinished, duration = open_run(store, key, history), int(1000 * history[-1]["seconds"])
    if run := next((each for each in store.runs_of(key) if each.data.tags.get(TRAINED) == weights), None):
        if unfinished:  # it has come to the same weights again
            store.client.delete_run(unfinished.info.run_id)
        return run
    run = unfinished or store.create_run(job, key, int(1000 * time.time()) - duration)
    if DIVERGED in run.data.tags:  # on another machine, or when forced, the same job can end otherwise
        for tag in DIVERGED, "mlflow.note.content":
            store.client.delete_tag(run.info.run_id, tag)
    log_history(store, run, history)
    store.client.set_terminated(run.info.run_id, end_time=run.info.start_time + duration)
    store.client.set_tag(run.info.run_id, TRAINED, weights)
    return run


def mark_killed(client: MlflowClient, runs: list[Run]) -> None:
    """End the running jobs whose process is gone, or on another machine has fallen silent."""
    for run in (each for each in runs if "mlflow.parentRunId" in each.data.tags):
        host, process, last = run.data.tags.get(HEARTBEAT, f"unknown 0 {run.info.start_time / 1000}").split()
        here = host == socket.gethostname()
        if (here and not psutil.pid_exists(int(process))) or time.time() - float(last) > SILENCE:
            client.set_terminated(run.info.run_id, "KILLED", int(1000 * float(last)))


@contextmanager
def live_curves(project: Project, study: str, job: str, key: str) -> Iterator[Callable[[History], None]]:
    """Yield a function that logs the history in the background. Training never waits, or fails, for it."""
    history: History = []
    status, news = "RUNNING", threading.Event()

    def send(status: str) -> None:
        with open_store(project, study, alone=status == "FINISHED") as store:
            if status == "FINISHED":
                job_run(store, job, key, file_digest(project.weights(job) / WEIGHTS), history)
                return
            run = find_or_create(
                lambda: open_run(store, key, history), lambda: store.create_run(job, key), store.lock
            )
            log_history(store, run, history)
            store.client.set_tag(
                run.info.run_id, HEARTBEAT, f"{socket.gethostname()} {os.getpid()} {time.time()}"
            )
            if status == "RUNNING":
                store.client.update_run(run.info.run_id, status)
            else:
                store.client.set_terminated(run.info.run_id, status)

    def keep_sending() -> None:
        try:
            while True:
                news.clear()
                send(sent := status)
                if sent != "RUNNING":
                    return
                news.wait(BEAT)
        except Exception as error:
            log.warning(f"No live curves; training goes on. {error}")

    def on_epoch(rows: History) -> None:
        nonlocal history
        history = list(rows)
        news.set()

    (sender := threading.Thread(target=keep_sending, daemon=True)).start()
    try:
        yield on_epoch
        status = "FINISHED"
    except BaseException as error:
        status = "FAILED" if isinstance(error, Exception) else "KILLED"
        raise
    finally:
        news.set()
        sender.join()
