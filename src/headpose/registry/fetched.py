"""Keep the versions that prediction fetched. MLflow takes seconds to import, so ask its store directly."""

import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from headpose.errors import HeadposeError
from headpose.inference.card import GRAPH, Card
from headpose.registry.sqlite import sqlite_file
from headpose.storage.files import digest

KEPT = 8  # versions; the one used longest ago goes first
TIMEOUT = 5  # seconds
VERSION_URI = re.compile(r"models:/(?P<name>[^/]+)(?:@(?P<alias>[\w-]+)|/(?P<number>\d+|latest))")
IN_SQLITE = """SELECT version, creation_time, source FROM model_versions
    WHERE name = :name AND current_stage != 'Deleted_Internal' AND (:number = 'latest' OR version = :number
        OR version = (SELECT version FROM registered_model_aliases WHERE name = :name AND alias = :alias))
    ORDER BY version DESC"""


class Version(NamedTuple):
    """A version never changes, but its number may come again in another store."""

    name: str
    number: int
    created: int
    source: str

    @property
    def uri(self) -> str:
        return f"models:/{self.name}/{self.number}"

    @property
    def folder(self) -> Path:
        usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "headpose")
        return Path(os.environ.get("HEADPOSE_CACHE") or usual, "fetched-models", digest(self))


def look_up(store: str, uri: str) -> Version | None:
    """Return the version that a URI stands for now. None leaves the URI, and any error, to MLflow."""
    if not (asked := VERSION_URI.fullmatch(uri)) or os.environ.get("MLFLOW_WORKSPACE"):
        return None
    with suppress(sqlite3.Error, OSError, ValueError, KeyError):
        if file := sqlite_file(store):
            with closing(sqlite3.connect(f"{file.as_uri()}?mode=ro", uri=True)) as database:
                row = database.execute(IN_SQLITE, asked.groupdict()).fetchone()
            return row and Version(asked["name"], *row)
        if store.startswith(("http:", "https:")):
            return ask_server(store, **asked.groupdict())
    return None


def ask_server(server: str, name: str, alias: str | None, number: str | None) -> Version:
    import requests

    user, password, token, certificate = (
        os.environ.get(f"MLFLOW_TRACKING_{each}")
        for each in ("USERNAME", "PASSWORD", "TOKEN", "SERVER_CERT_PATH")
    )
    path, key = (
        ("model-versions/get", "version")
        if number and number.isdecimal()
        else ("registered-models/alias", "alias")
    )
    found = requests.get(
        f"{server.rstrip('/')}/api/2.0/mlflow/{path}",
        {"name": name, key: alias or number},
        auth=(user, password) if user and password else None,
        headers={"Authorization": f"Bearer {token}"} if token else {},
        verify=certificate or True,
        timeout=TIMEOUT,
    ).json()["model_version"]
    return Version(name, int(found["version"]), int(found["creation_timestamp"]), found["source"])


def is_kept(version: Version) -> bool:
    """Say whether a whole copy is here, and count that as a use."""
    try:
        card = Card.load(version.folder)
        for name in {GRAPH, *card.files}:
            card.verified(version.folder, name)
    except HeadposeError:
        return False
    with suppress(OSError):
        version.folder.touch()
    return True


def keep(version: Version, download: Path) -> None:
    """Copy a model folder in, whole or not at all. A cache that cannot be written costs only time."""
    with suppress(OSError):
        (cache := version.folder.parent).mkdir(mode=0o700, parents=True, exist_ok=True)
        by_use = sorted(cache.iterdir(), key=os.path.getmtime, reverse=True)
        for old in [version.folder, *by_use[KEPT - 1 :]]:
            shutil.rmtree(old, ignore_errors=True)
        with tempfile.TemporaryDirectory(dir=cache) as scratch:
            download.copy_into(scratch).rename(version.folder)
