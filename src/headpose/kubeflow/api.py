"""A Kubeflow Pipelines server: upload a pipeline, start or schedule a run, and wait for it."""

import json
import logging
import re
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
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

    def experiment(self, client: Client, name: str) -> str:
        return self.answered(client.create_experiment(name, namespace=self.namespace).experiment_id)

    def answered(self, identifier: str | None) -> str:
        if not identifier:  # what the client makes of a login page
            raise HeadposeError(f"{self.host} answered with a page, not as Kubeflow's API. {LOGIN}")
        return identifier

    def start(self, client: Client, experiment: str, **run: Any) -> str:
        """Return the run's id. Any other value of enable_caching would override each task's own choice."""
        with self.explained():
            return client.run_pipeline(self.experiment(client, experiment), enable_caching=None, **run).run_id

    def upload(self, client: Client, pipeline: Path, name: str, title: str) -> dict[str, str]:
        """Add a version to the pipeline of this name, which is created if need be."""
        with self.explained():
            if found := client.get_pipeline_id(name, self.namespace):
                version = client.upload_pipeline_version(str(pipeline), title, found)
            else:
                found = self.answered(
                    client.upload_pipeline(str(pipeline), name, namespace=self.namespace).pipeline_id
                )
                (version,) = client.list_pipeline_versions(found).pipeline_versions
        return {"pipeline_id": found, "version_id": self.answered(version.pipeline_version_id)}

    def schedule(self, client: Client, experiment: str, cron: str, **run: Any) -> str:
        """Return the recurring run's id. Its runs never overlap, and missed ones are not made up."""
        with self.explained():
            found = self.experiment(client, experiment)
            return client.create_recurring_run(
                found, cron_expression=cron, no_catchup=True, **run
            ).recurring_run_id

    def url(self, page: str) -> str:
        return f"{self.host.rstrip('/')}/#/{page}"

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
            raise HeadposeError(
                "\n  ".join([f"The run ended as {state}: {self.url(f'runs/details/{run_id}')}", *faults(run)])
            )


def cron_with_seconds(schedule: str) -> str:
    """Kubeflow's first field is seconds, so it would misread the usual five."""
    if len(fields := schedule.split()) not in (5, 6) or not re.fullmatch(r"[\w*/,? -]+", schedule):
        raise UsageError(f'--schedule "{schedule}" is not a cron line. "0 3 * * 1" is Mondays at 3:00.')
    return " ".join(["0", *fields][-6:])


def faults(run: V2beta1Run) -> list[str]:
    tasks = (run.run_details and run.run_details.task_details) or []
    failed = [run] * bool(run.error) + [task for task in tasks if task.state == "FAILED"]
    return [f"{each.display_name}: {each.error.message if each.error else 'see its log'}" for each in failed]


def is_passing(error: BaseException | None) -> bool:
    return not isinstance(error, ApiException) or error.status >= 500


def is_private(host: str) -> bool:
    """Loopback, or a service of the cluster that this runs in."""
    return host in ("localhost", "127.0.0.1", "::1") or host.endswith((".svc", ".svc.cluster.local"))
