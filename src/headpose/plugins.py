"""A choice is a name in a table, or a researcher's own `file.py:name`."""

import runpy
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from headpose.errors import HeadposeError, suggest

Choice = TypeVar("Choice")


def plugin_file(name: str) -> str | None:
    """Return the file of a `file.py:name`, or None for any other name."""
    file = name.rpartition(":")[0]
    return file if file.endswith(".py") else None


def choose(key: str, name: str, table: Mapping[str, Choice]) -> Choice:
    if file := plugin_file(name):
        names, attribute = run_file(Path(file).resolve()), name.rpartition(":")[2]
        if attribute not in names:
            public = [each for each in names if not each.startswith("_")]
            raise HeadposeError(f'{key}: {file} does not define "{attribute}". {suggest(attribute, public)}')
        return names[attribute]
    if name not in table:
        raise HeadposeError(f'{key}: "{name}" is not a choice. {suggest(name, table)}')
    return table[name]


@cache
def run_file(path: Path) -> dict[str, Any]:
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        raise HeadposeError(f"{path.name} failed to load: {type(error).__name__}: {error}") from None
