"""One writer at a time. MLflow has no transactions, so two publishers would each add a run and a version."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

PULSE = "headpose.pulse"
LEASE = 60.0  # seconds without a pulse, after which the holder is taken for dead

log = logging.getLogger(__name__)


@contextmanager
def server_lock(client: MlflowClient, study: str, lease: float = LEASE) -> Iterator[None]:
    """Hold a registered model's name, since the server gives a name to only one of those who ask."""
    name, released = f"{study}.lock", threading.Event()

    def beat() -> None:
        while not released.wait(lease / 6):
            with suppress(MlflowException):
                client.set_registered_model_tag(name, PULSE, uuid.uuid4().hex)

    acquire(client, name, lease)
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        released.set()
        heart.join()
        with suppress(MlflowException):  # the lease will run out
            client.delete_registered_model(name)


def acquire(client: MlflowClient, name: str, lease: float) -> None:
    """Wait for the name. Only this machine's clock is read, so the holder's may differ."""
    last, since = None, time.monotonic()
    while True:
        try:
            if not (held := client.search_registered_models(f"name = '{name}'")):
                client.create_registered_model(name, {PULSE: uuid.uuid4().hex}, "A run is publishing.")
                return
            if last is None:
                log.info(f"Waiting for another run, which holds {name} in MLflow.")
            if (pulse := held[0].tags.get(PULSE, "")) != last:
                last, since = pulse, time.monotonic()
            elif time.monotonic() - since > lease:
                client.delete_registered_model(name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "RESOURCE_DOES_NOT_EXIST"):
                raise
        time.sleep(0.3)
