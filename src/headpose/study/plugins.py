"""A choice is a name in a table, or a researcher's own `file.py:name`."""

import runpy
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from headpose.errors import HeadposeError, suggest

FOLDERS: set[Path] = set()  # of the plugins that have been loaded


def plugin_file(name: str) -> str | None:
    """Return the file of a `file.py:name`, or None for any other name."""
    file = name.rpartition(":")[0]
    return file if file.endswith(".py") else None


def choose[Choice](key: str, name: str, table: Mapping[str, Choice]) -> Choice:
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
    """Run it as Python would a script: the modules beside it can be imported."""
    for name in (each.stem for each in [*path.parent.glob("*.py"), *path.parent.glob("*/")]):
        if Path(getattr(sys.modules.get(name), "__file__", None) or "").parent in FOLDERS - {path.parent}:
            del sys.modules[name]  # another plugin's helper of the same name
    FOLDERS.add(path.parent)
    sys.path.insert(0, str(path.parent))
    try:
        return runpy.run_path(str(path))
    except Exception as error:
        raise HeadposeError(f"{path.name} failed to load: {type(error).__name__}: {error}") from None
