"""The model that ships with the package. The study `builtin` trains it, on rendered heads alone."""

from pathlib import Path

BUILTIN = "builtin"  # stands wherever a model folder may


def builtin_folder() -> Path:
    return Path(__file__).parents[1] / BUILTIN
