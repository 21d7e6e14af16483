"""Numbers and lists, as the report writes them."""

from collections.abc import Sequence

from headpose.evaluation.statistics import Difference


def signed(degrees: float) -> str:
    return f"{degrees:+.2f}".replace("-", "−") if round(degrees, 2) else "0.00"


def interval(gap: Difference) -> str:
    return f"[{signed(gap.mean - gap.margin)}, {signed(gap.mean + gap.margin)}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(items: Sequence[str], most: int = 4) -> str:
    """Return "a, b and c". Items with commas of their own are set apart by semicolons."""
    *first, last = [*items[: most - 1], f"{len(items) - most + 1} more"] if len(items) > most else items
    if any("," in item for item in items) and first:
        return f"{'; '.join(first)}; and {last}"
    return f"{', '.join(first)} and {last}" if first else last
