"""An entry of `datasets` in `params.yaml`."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from headpose.errors import suggest
from headpose.geometry.convention import Convention
from headpose.study.schema import Section, Seed, Share

COLUMNS = ["image", "yaw", "pitch", "roll", "subject", "split", "x", "y", "width", "height"]


class Render(Section):
    count: int = Field(ge=1, le=10_000_000)
    seed: Seed = 0
    range: Literal["front", "full"] = "front"  # faces up to a profile, or heads in any rotation


class Angles(Section):
    """How a dataset writes its angles. See `Convention`."""

    units: Literal["degrees", "radians"] = "degrees"
    axes: list[Literal["yaw", "pitch", "roll", "-yaw", "-pitch", "-roll"]] = ["yaw", "pitch", "roll"]
    order: Literal["xyz", "xzy", "yxz", "yzx", "zxy", "zyx"] = "xyz"
    mount: Annotated[list[float], Field(min_length=3, max_length=3)] = [0.0, 0.0, 0.0]

    @property
    def convention(self) -> Convention:
        return Convention(**self.model_dump())

    @model_validator(mode="after")
    def uses_each_column_once(self) -> Self:
        if sorted(axis.lstrip("-") for axis in self.axes) != ["pitch", "roll", "yaw"]:
            raise ValueError("axes must name each of yaw, pitch and roll once, as in [yaw, -pitch, roll].")
        return self


def known_column(name: str) -> str:
    if name not in COLUMNS:
        raise ValueError(
            f'"{name}" is not one of our columns. Write ours first, as in yaw: pan. {suggest(name, COLUMNS)}'
        )
    return name


class Dataset(Section):
    path: str | None = None
    render: Render | None = None
    cropped: bool = False
    region: Annotated[list[Share], Field(min_length=4, max_length=4)] | None = None
    columns: dict[Annotated[str, AfterValidator(known_column)], str] = {}  # the label file's own names
    angles: Angles = Angles()
    licence: str | None = None
    max_unreadable: Share = 0.05
    min_coverage: Share = 0.5
    check_geometry: bool = True

    @property
    def camera(self) -> dict[str, Any]:
        return self.model_dump(include={"region", "angles"})

    @model_validator(mode="after")
    def has_one_source(self) -> Self:
        if (self.path is None) == (self.render is None):
            raise ValueError('give either "path" or "render".')
        return self
