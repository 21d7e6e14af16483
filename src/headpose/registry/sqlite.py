"""A SQLite store: created whole or not at all, and with absolute paths that follow its folder."""

import os
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

SQLITE = "sqlite:///"
OWNER = "headpose.project"  # the tag that names a run's or a model's project
PATHS = [
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
]
CONTENT = [("experiments", "experiment_id != 0"), ("runs", "true"), ("registered_models", "true")]
OUR_FOLDERS = """SELECT DISTINCT artifact_location FROM experiments
    WHERE artifact_location LIKE 'file:%/mlruns'
    AND experiment_id IN (SELECT experiment_id FROM runs JOIN tags USING (run_uuid) WHERE key = ?)"""


def sqlite_file(uri: str) -> Path | None:
    return Path(uri.removeprefix(SQLITE)).absolute() if uri.startswith(SQLITE) else None


def create_if_blank(file: Path) -> None:
    """MLflow builds its tables in many steps, and cannot go on after a kill. So it builds them elsewhere."""
    with closing(sqlite3.connect(file, timeout=60)) as store:
        tables = {name for (name,) in store.execute("SELECT name FROM sqlite_master")}
        if any(
            store.execute(f"SELECT 1 FROM {name} WHERE {rows}").fetchone()
            for name, rows in CONTENT
            if name in tables
        ):
            return
        from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

        with tempfile.TemporaryDirectory() as scratch:
            (file.parent / "mlruns").mkdir(exist_ok=True)
            SqlAlchemyStore(f"{SQLITE}{scratch}/new.db", (file.parent / "mlruns").as_uri()).engine.dispose()
            with closing(sqlite3.connect(f"{scratch}/new.db")) as new:
                new.backup(store)  # in one transaction


def relocate(file: Path, home: Path) -> None:
    """Point our experiments at the `mlruns` folder in `home`, in one transaction."""
    if not file.exists():
        return
    here = (home / "mlruns").as_uri()
    with closing(sqlite3.connect(file, timeout=60)) as store, store:
        folders = []
        with suppress(sqlite3.OperationalError):  # its tables are not there yet
            folders = [each for (each,) in store.execute(OUR_FOLDERS, [OWNER]) if each != here]
        for old in folders:
            if not (home / "mlruns").is_dir() and any(Path.from_uri(old).glob("*")):
                continue  # the store was moved alone, and its artifacts stay where they are
            for table, column in PATHS:
                store.execute(
                    f"UPDATE {table} SET {column} = :here || substr({column}, length(:old) + 1) "
                    f"WHERE instr({column} || '/', :old || '/') = 1",
                    {"here": here, "old": old},
                )


@contextmanager
def readable(uri: str) -> Iterator[str]:
    """Yield the URI of a store whose paths are right: this one, or a copy if it cannot be written."""
    with tempfile.TemporaryDirectory() as scratch:
        if (file := sqlite_file(uri)) and file.exists():
            writable = all(os.access(each, os.W_OK) for each in (file, file.parent))
            relocate(used := file if writable else file.copy_into(scratch), file.parent)
            uri = f"{SQLITE}{used.as_posix()}"
        yield uri
