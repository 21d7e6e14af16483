"""Start a run on a Kubeflow Pipelines server, and wait for it."""

import json
import logging
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import urlsplit

import kfp
from kfp_server_api import ApiException, V2beta1GetHealthzResponse, V2beta1Run
from urllib3.exceptions import HTTPError

from headpose.errors import HeadposeError, UsageError

LOGIN = "Give a fresh token with --token-file, or a login cookie with --cookie-file."
REMEDIES = {
    401: LOGIN,
    403: "Check --namespace, and that your account may create runs there.",
    404: "Check --host. Behind Kubeflow's dashboard it ends in /pipeline.",
}
ENDED = {"SUCCEEDED", "FAILED", "CANCELED", "SKIPPED"}
LONGEST_PAUSE, PATIENCE = 15, 20  # seconds between two looks at a run, and failed looks in a row

log = logging.getLogger(__name__)


class Client(kfp.Client):
    def get_kfp_healthz(self, sleep_duration: int = 0) -> V2beta1GetHealthzResponse:
        """Ask once. kfp would answer a refusal with five tracebacks in 25 seconds."""
        return self._healthz_api.healthz_service_get_healthz()


@dataclass(frozen=True)
class Server:
    host: str
    namespace: str | None
    token: str | None = field(repr=False)
    cookie: str | None = field(repr=False)
    ca: Path | None

    def __post_init__(self) -> None:
        url = urlsplit(self.host)
        if url.scheme not in ("http", "https") or not url.hostname or "@" in url.netloc:
            raise UsageError("--host should be a URL without a password, such as https://HOST/pipeline.")
        if (self.token or self.cookie) and url.scheme == "http" and not is_private(url.hostname):
            raise UsageError(
                "http:// would send your credentials in the clear. Use https://, or a port-forward."
            )
        if self.ca and not self.ca.is_file():
            raise UsageError(f"--ca: there is no file {self.ca}.")

    @contextmanager
    def explained(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stdout(sys.stderr):
                yield
        except ApiException as error:
            said = error.reason
            with suppress(ValueError, TypeError, KeyError):
                said = json.loads(error.body)["message"]
            remedy = REMEDIES.get(error.status, "")
            raise HeadposeError(f"{self.host} refused ({error.status}): {said}. {remedy}".strip()) from None
        except HTTPError as error:
            cause = str(getattr(error, "reason", error))
            remedy = "Give its CA with --ca." if "CERTIFICATE_VERIFY_FAILED" in cause else "Check --host."
            raise HeadposeError(f"Cannot reach {self.host}: {cause}. {remedy}") from None

    def connect(self) -> Client:
        with self.explained():
            client = Client(
                self.host,
                namespace=self.namespace or "kubeflow",
                existing_token=self.token,
                cookies=self.cookie,
                ssl_ca_cert=str(self.ca) if self.ca else None,
                verify_ssl=True,
            )
            if client.get_kfp_healthz().multi_user and not client.get_user_namespace() and not self.namespace:
                raise UsageError(f"{self.host} has several users. Name your profile with --namespace.")
        return client

    def start(self, client: Client, pipeline: Path, experiment: str, name: str, account: str | None) -> str:
        """Return the run's id."""
        with self.explained():
            found = client.create_experiment(experiment, namespace=self.namespace)
            if not found.experiment_id:  # what the client makes of a login page
                raise HeadposeError(f"{self.host} answered with a page, not as Kubeflow's API. {LOGIN}")
            # Any other value of enable_caching would override each task's own choice.
            return client.run_pipeline(
                found.experiment_id, name, str(pipeline), enable_caching=None, service_account=account
            ).run_id

    def url(self, run_id: str) -> str:
        return f"{self.host.rstrip('/')}/#/runs/details/{run_id}"

    def wait(self, client: Client, run_id: str) -> None:
        """Return if the run succeeds. kfp's own wait ends at a hiccup, and never for a canceled run."""
        state, misses, pause = None, 0, 0.5
        while True:
            try:
                with self.explained():
                    run, misses = client.get_run(run_id), 0
            except HeadposeError as error:
                if (misses := misses + 1) >= PATIENCE or not is_passing(error.__context__):
                    raise HeadposeError(f"{error}\nThe run itself goes on.") from None
            else:
                if not run.run_id:
                    raise HeadposeError(f"The login to {self.host} has expired. The run itself goes on.")
                if run.state != state:
                    log.info(f"The run is {str(state := run.state).lower()}.")
                if state in ENDED:
                    break
            time.sleep(pause := min(2 * pause, LONGEST_PAUSE))
        if state != "SUCCEEDED":
            raise HeadposeError("\n  ".join([f"The run ended as {state}: {self.url(run_id)}", *faults(run)]))


def faults(run: V2beta1Run) -> list[str]:
    tasks = (run.run_details and run.run_details.task_details) or []
    failed = [run] * bool(run.error) + [task for task in tasks if task.state == "FAILED"]
    return [f"{each.display_name}: {each.error.message if each.error else 'see its log'}" for each in failed]


def is_passing(error: BaseException | None) -> bool:
    return not isinstance(error, ApiException) or error.status >= 500


def is_private(host: str) -> bool:
    """Loopback, or a service of the cluster that this runs in."""
    return host in ("localhost", "127.0.0.1", "::1") or host.endswith((".svc", ".svc.cluster.local"))
