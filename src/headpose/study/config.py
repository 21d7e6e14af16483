"""The schema of `params.yaml`: a study, and the jobs of its grid."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from math import prod
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from headpose.errors import suggest
from headpose.study.dataset import Dataset
from headpose.study.schema import Name, Section, Seed
from headpose.study.settings import UNTRACKED, Settings
from headpose.study.sweep import Arm, Sweep, arms_of

MOST_JOBS = 10_000


class Protocol(Section):
    train: list[Name] = Field(min_length=1)
    test: list[Name] = Field(min_length=1)


class Grid(Section):
    protocols: list[Name] = Field(min_length=1)
    variants: list[Name] = Field(min_length=1)
    seeds: list[Seed] = Field(min_length=1)
    sweep: Sweep = {}

    @model_validator(mode="after")
    def is_within_reach(self) -> Self:
        lists: list[list] = [self.protocols, self.variants, self.seeds, *self.sweep.values()]
        count = prod(map(len, lists))
        if count > MOST_JOBS:
            raise ValueError(f"it has {count:,} jobs, and {MOST_JOBS:,} is the most. Shorten its lists.")
        return self


class Job(Section):
    protocol: Name
    variant: Name
    seed: Seed
    settings: Settings  # with the swept values
    arm: str = Field(default_factory=lambda fields: fields["variant"])
    swept: dict[str, Any] = {}  # by setting

    @property
    def name(self) -> str:
        return f"{self.protocol}-{self.arm}-{self.seed}"

    @property
    def tracked(self) -> dict[str, Any]:
        fields = self.model_dump(exclude={"settings": UNTRACKED, "arm": True, "swept": True})
        return fields | ({"arm": self.arm, "swept": self.swept} if self.swept else {})


def split_name(job: str) -> tuple[str, str, int]:
    """Return a job's protocol, arm and seed."""
    protocol, *arm, seed = job.split("-")
    return protocol, "-".join(arm), int(seed)


class Study(Section):
    format: Literal[1] = 1
    name: str = Field(pattern=r"^[a-z0-9_]+(-[a-z0-9_]+)*$", max_length=60)
    datasets: dict[Name, Dataset]
    protocols: dict[Name, Protocol]
    defaults: Settings = Settings()
    variants: dict[Name, Settings]
    grid: Grid

    @cached_property
    def arms(self) -> dict[str, Arm]:
        """Each variant of the grid with each choice of swept values, by name."""
        grid = self.grid
        return {
            arm.name: arm for name in grid.variants for arm in arms_of(name, self.variants[name], grid.sweep)
        }

    @property
    def jobs(self) -> list[Job]:
        return [self.job_of(*each) for each in product(self.grid.protocols, self.arms, self.grid.seeds)]

    def job(self, name: str) -> Job:
        return self.job_of(*split_name(name))

    def job_of(self, protocol: str, arm: str, seed: int) -> Job:
        _, variant, swept, settings = self.arms[arm]
        return Job(protocol=protocol, variant=variant, seed=seed, settings=settings, arm=arm, swept=swept)

    def baseline_of(self, name: str) -> str | None:
        """Return the arm to compare one with: the baseline variant with the same swept values.

        That variant's own arms are compared with its first.
        """
        arm = self.arms[name]
        variant = arm.settings.baseline or self.grid.variants[0]
        theirs = (each for each in self.arms.values() if each.variant == variant)
        found = next(
            (each.name for each in theirs if variant == arm.variant or each.swept == arm.swept), None
        )
        return None if found == name else found

    def trains_on(self, dataset: str) -> bool:
        """Say whether a protocol of the grid does."""
        return any(dataset in self.protocols[name].train for name in self.grid.protocols)

    def seen_by(self, job: Job) -> list[str]:
        return self.protocols[job.protocol].train + job.settings.extra_data

    @property
    def used_variants(self) -> dict[str, Settings]:
        """The settings that the grid trains with, by arm."""
        return {name: arm.settings for name, arm in self.arms.items()}

    @property
    def extra_datasets(self) -> list[str]:
        return sorted({name for settings in self.used_variants.values() for name in settings.extra_data})

    @property
    def paths(self) -> dict[str, str]:
        """Where the grid's datasets are, but for the rendered ones."""
        return {name: path for name in self.used_datasets if (path := self.datasets[name].path) is not None}

    @property
    def used_datasets(self) -> list[str]:
        protocols = [self.protocols[name] for name in self.grid.protocols]
        return sorted(
            {name for each in protocols for name in each.train + each.test} | {*self.extra_datasets}
        )

    @model_validator(mode="before")
    @classmethod
    def fill_variants_from_defaults(cls, values: Any) -> Any:
        match values:
            case {"variants": dict(variants)} if isinstance(defaults := values.get("defaults", {}), dict):
                filled = {
                    name: defaults | (own or {}) if isinstance(own, dict | None) else own
                    for name, own in variants.items()
                }
                return values | {"variants": filled}
        return values

    @model_validator(mode="after")
    def references_resolve(self) -> Self:
        for key, names, known in self.references():
            for name in names:
                if name not in known:
                    raise ValueError(f'{key}: "{name}" is not defined. {suggest(name, known)}')
                if names.count(name) > 1:
                    raise ValueError(f'{key}: "{name}" is listed twice. Remove one.')
        for name, arm in product(self.grid.protocols, self.arms.values()):
            protocol = self.protocols[name]
            if own := set(arm.settings.extra_data) & {*protocol.train, *protocol.test}:
                raise ValueError(
                    f'{arm.place}extra_data: protocol {name} already uses "{min(own)}". '
                    "Remove it from extra_data."
                )
        return self

    def references(self) -> Iterator[tuple[str, list, Any]]:
        """Yield each list of names, with its key and the names that it may hold."""
        yield "grid.protocols", self.grid.protocols, self.protocols
        yield "grid.variants", self.grid.variants, self.variants
        yield "grid.seeds", self.grid.seeds, self.grid.seeds
        for name, protocol in self.protocols.items():
            yield f"protocols.{name}.train", protocol.train, self.datasets
            yield f"protocols.{name}.test", protocol.test, self.datasets
        for name, settings in self.variants.items():
            yield f"variants.{name}.extra_data", settings.extra_data, self.datasets
            yield f"variants.{name}.baseline", [settings.baseline] if settings.baseline else [], self.variants
        for arm in self.arms.values():
            yield f"{arm.place}extra_data", arm.settings.extra_data, self.datasets
