"""Learning curves in MLflow: live during training, and restored from the history afterwards."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from mlflow.entities import Metric, Run

from headpose.registry.store import Store, open_store
from headpose.study.project import History, Project

log = logging.getLogger(__name__)


def log_history(store: Store, run: Run, history: History) -> None:
    """Log the epochs that the run does not have yet."""
    logged = {metric.step for metric in store.client.get_metric_history(run.info.run_id, "val_geodesic")}
    now = time.time()
    points = [
        Metric(key, value, int(1000 * (now - history[-1]["seconds"] + row["seconds"])), int(row["epoch"]))
        for row in history
        if row["epoch"] not in logged
        for key, value in row.items()
        if key != "epoch"
    ]
    if points:
        store.client.log_batch(run.info.run_id, metrics=points)


@contextmanager
def live_curves(project: Project, study: str, job: str, key: str) -> Iterator[Callable[[History], None]]:
    """Yield a function that logs the history in the background. Training never waits, or fails, for it."""
    reachable = True

    def send(history: History, status: str) -> None:
        nonlocal reachable
        if not reachable:
            return
        try:
            with open_store(project, study, alone=False) as store:
                run = store.job_run(job, key)
                log_history(store, run, history)
                if status == "RUNNING":
                    store.client.update_run(run.info.run_id, status)
                else:
                    store.client.set_terminated(run.info.run_id, status)
        except Exception as error:
            reachable = False
            log.warning(f"No live curves; training goes on. {error}")

    with ThreadPoolExecutor(1) as sender:
        waiting: Future = sender.submit(send, [], "RUNNING")

        def on_epoch(history: History) -> None:
            nonlocal waiting
            waiting.cancel()  # the newer history holds the older
            waiting = sender.submit(send, list(history), "RUNNING")

        try:
            yield on_epoch
        except BaseException as error:
            sender.submit(send, [], "FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        sender.submit(send, [], "FINISHED")
