"""`grid.sweep`: lists of values that multiply each variant into arms."""

import re
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, Field, ValidationError

from headpose.errors import suggest
from headpose.storage.files import digest
from headpose.study.faults import explain
from headpose.study.settings import UNTRACKED, Settings

TIE = "+"  # backbone_lr+head_lr gives both the same value
LONGEST_VALUE, LONGEST_ARM = 40, 90  # characters in a name


class Arm(NamedTuple):
    """A variant with one choice of swept values: what is compared across seeds."""

    name: str
    variant: str
    swept: dict[str, Any]  # by setting
    settings: Settings

    @property
    def place(self) -> str:
        """What a message puts in front of one of its settings."""
        return f"grid.sweep gives {self.name}: " if self.swept else f"variants.{self.variant}."


def swept_settings(sweep: dict[str, list]) -> list[str]:
    return [setting for key in sweep for setting in key.split(TIE)]


def sweeps_each_setting_once(sweep: dict[str, list]) -> dict[str, list]:
    for setting in (settings := swept_settings(sweep)):
        if setting not in Settings.model_fields:
            raise ValueError(f'"{setting}" is not a setting. {suggest(setting, Settings.model_fields)}')
        if setting in UNTRACKED:
            raise ValueError(f'"{setting}" changes no result, so there is nothing to compare. Remove it.')
        if settings.count(setting) > 1:
            raise ValueError(f'"{setting}" is swept twice. Remove one.')
    return sweep


Sweep = Annotated[
    dict[str, Annotated[list[Any], Field(min_length=1)]], AfterValidator(sweeps_each_setting_once)
]


def arms_of(variant: str, settings: Settings, sweep: dict[str, list]) -> Iterator[Arm]:
    """A swept value replaces the variant's own. Without a sweep, the one arm has the variant's name."""
    for key, values in sweep.items():
        labels = [label(value) for value in values]
        if len(set(labels)) < len(labels):
            raise ValueError(
                f"grid.sweep.{key}: {max(labels, key=labels.count)} is listed twice. Remove one."
            )
    for chosen in product(*sweep.values()):
        choice = dict(zip(sweep, chosen, strict=True))
        name = "-".join([variant, *(f"{key}={label(value)}" for key, value in choice.items())])
        changes = {setting: value for key, value in choice.items() for setting in key.split(TIE)}
        try:
            changed = Settings.model_validate(settings.model_dump() | changes)
        except ValidationError as error:
            fault = error.errors()[0]
            place = f"grid.sweep.{fault['loc'][0]}" if fault["loc"] else f"grid.sweep gives {name}"
            raise ValueError(f"{place}: {explain(fault)}") from None
        name = name if len(name) <= LONGEST_ARM else f"{name[: LONGEST_ARM - 9]}_{digest(name)[:8]}"
        yield Arm(name, variant, {setting: changed.model_dump()[setting] for setting in changes}, changed)


def spell(value: Any) -> str:
    """Write a setting's value as params.yaml would."""
    match value:
        case None | bool():
            return "null" if value is None else str(value).lower()
        case list():
            return f"[{', '.join(map(spell, value))}]"
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def label(value: Any) -> str:
    """Return a value as a part of a name that is safe in a path and in a command, on any system."""
    text = (TIE.join(map(spell, value)) or "none") if isinstance(value, list) else spell(value)
    if len(text) <= LONGEST_VALUE and re.fullmatch(r"[a-z0-9_.+-]+", text):
        return text
    return f"{re.sub(r'[^a-z0-9]+', '_', text.lower())[7 - LONGEST_VALUE :].strip('_')}_{digest(text)[:6]}"
