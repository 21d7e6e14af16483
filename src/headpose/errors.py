"""Mistakes that a user can fix. The command line prints them without a traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class HeadposeError(Exception):
    """Bad data or a failed run. The message names the place, the cause and the remedy."""

    exit_status = 1


class UsageError(HeadposeError):
    """A wrong call."""

    exit_status = 2


class Diverged(HeadposeError):
    """The loss stopped being a number. In a grid that is a finding, not a failure."""


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a place in front of the message of any mistake in the block."""
    try:
        yield
    except HeadposeError as error:
        raise HeadposeError(f"{place}{error}") from None


def cause(error: Exception) -> str:
    """Return an error's message, without the number and path that an OSError adds."""
    return getattr(error, "strerror", None) or str(error)


def people(count: float) -> str:
    return "1 person" if count == 1 else f"{count:,} people"


def suggest(word: object, choices: Iterable[str]) -> str:
    """Return a sentence that offers the closest choice, or lists the choices."""
    options = list(choices)
    if close := get_close_matches(str(word).lower(), options, n=1):
        return f'Did you mean "{close[0]}"?'
    return f"Choose from: {', '.join(options)}." if len(options) <= 40 else "No name is close to it."
