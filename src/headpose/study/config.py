"""The schema of `params.yaml`: a study, and the jobs of its grid."""

from collections.abc import Iterator
from itertools import product
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from headpose.errors import suggest
from headpose.study.dataset import Dataset
from headpose.study.schema import Name, Section, Seed
from headpose.study.settings import UNTRACKED, Settings


class Protocol(Section):
    train: list[Name] = Field(min_length=1)
    test: list[Name] = Field(min_length=1)


class Grid(Section):
    protocols: list[Name] = Field(min_length=1)
    variants: list[Name] = Field(min_length=1)
    seeds: list[Seed] = Field(min_length=1)


class Job(Section):
    protocol: Name
    variant: Name
    seed: Seed
    settings: Settings

    @property
    def name(self) -> str:
        return f"{self.protocol}-{self.variant}-{self.seed}"

    @property
    def tracked(self) -> dict[str, Any]:
        return self.model_dump(exclude={"settings": UNTRACKED})


class Study(Section):
    format: Literal[1] = 1
    name: str = Field(pattern=r"^[a-z0-9_]+(-[a-z0-9_]+)*$", max_length=60)
    datasets: dict[Name, Dataset]
    protocols: dict[Name, Protocol]
    defaults: Settings = Settings()
    variants: dict[Name, Settings]
    grid: Grid

    @property
    def jobs(self) -> list[Job]:
        return [
            Job(protocol=protocol, variant=variant, seed=seed, settings=self.variants[variant])
            for protocol, variant, seed in product(self.grid.protocols, self.grid.variants, self.grid.seeds)
        ]

    def job(self, name: str) -> Job:
        protocol, variant, seed = name.split("-")
        return Job(protocol=protocol, variant=variant, seed=int(seed), settings=self.variants[variant])

    def trains_on(self, dataset: str) -> bool:
        """Say whether a protocol of the grid does."""
        return any(dataset in self.protocols[name].train for name in self.grid.protocols)

    def seen_by(self, job: Job) -> list[str]:
        return self.protocols[job.protocol].train + job.settings.extra_data

    @property
    def used_variants(self) -> dict[str, Settings]:
        return {name: self.variants[name] for name in self.grid.variants}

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
        for job in self.jobs:
            protocol = self.protocols[job.protocol]
            if own := set(job.settings.extra_data) & {*protocol.train, *protocol.test}:
                raise ValueError(
                    f'variants.{job.variant}.extra_data: protocol {job.protocol} already uses "{min(own)}". '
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
