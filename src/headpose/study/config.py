"""The schema of `params.yaml`."""

from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from headpose.errors import suggest
from headpose.geometry.convention import Convention
from headpose.geometry.crop import STORED_SCALE, Crop
from headpose.study.plugins import plugin_file

Name = Annotated[str, Field(pattern=r"^[a-z0-9_]+$", max_length=60)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Share = Annotated[float, Field(ge=0, le=1)]
COLUMNS = ["image", "yaw", "pitch", "roll", "subject", "split", "x", "y", "width", "height"]

# These settings change no result, so changing them retrains nothing.
UNTRACKED = {"device", "compile", "checkpoint_minutes", "baseline"}


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'"{key}" is not a key here. {suggest(key, cls.model_fields)}')
        return values


def setting(default: Any, comment: str, **limits: Any) -> Any:
    return Field(default, description=comment, **limits)


class Settings(Section):
    """Every setting of a training run. The defaults are the 9D + SVD paper's recipe."""

    backbone: str = setting(
        "tf_efficientnetv2_s.in21k_ft_in1k", "a timm name, lwposr, repvgg_b1g2 or file.py:name"
    )
    weights: str = setting("pretrained", "pretrained, random, or a .safetensors file for the backbone")
    init_from: str | None = setting(None, "fine-tune this model folder or MLflow URI instead")
    teacher: str | None = setting(None, "a model folder or URI whose answers count as much as the labels")
    representation: str = setting("svd9", "svd9, sixd, quaternion, euler, vectors or file.py:name")
    loss: str = setting("geodesic", "geodesic, l2, mae, mae_ortho or file.py:name")
    image_size: int = setting(224, "the side of the network's input, in pixels", ge=32, le=1024)
    crop_scale: float = setting(1.8, "the side of the crop, in face sizes", ge=0.5, le=3)
    crop_lift: float = setting(0.14, "how far the crop is moved up, in face sizes", ge=-0.5, le=0.5)
    epochs: Annotated[int, Field(ge=1)] | Literal["auto"] = setting(
        30, "a number, or auto: as many as show auto_faces, from 6 to 100"
    )
    auto_faces: int = setting(120_000, "how many faces `epochs: auto` shows the network", ge=1)
    batch_size: int = setting(64, "faces in each step", ge=2, le=8192)
    optimizer: Literal["adam", "muon"] = setting("adam", "adam, or muon for the convolutions that suit it")
    backbone_lr: float = setting(1e-5, "learning rate of the backbone", ge=0, le=1)
    head_lr: float = setting(1e-4, "learning rate of the last layer", gt=0, le=1)
    weight_decay: float = setting(0.0, "0 gives Adam, more gives AdamW", ge=0, le=1)
    schedule: Literal["step", "one_cycle"] = setting("step", "step, or one_cycle: a warm-up, then a decline")
    step_epochs: int = setting(10, "the step schedule lowers the rates this often", ge=1)
    step_factor: float = setting(0.5, "and multiplies them by this", gt=0, le=1)
    clip: float = setting(0.0, "the largest gradient norm; 0 does not clip", ge=0)
    mirror: bool = setting(True, "mirror half of the faces")
    turn: float = setting(0.0, "turn faces in the image plane by up to this many degrees", ge=0, le=180)
    shift: float = setting(0.04, "move the crop by up to this share of its side", ge=0, le=0.3)
    zoom: float = setting(0.08, "resize the crop by up to this share", ge=0, le=0.5)
    color: float = setting(0.0, "strength of brightness, contrast and colour changes, 0 to 1", ge=0, le=1)
    blur: float = setting(0.0, "share of faces that are blurred", ge=0, le=1)
    erase: float = setting(0.0, "share of faces with a patch covered", ge=0, le=1)
    extra_data: list[Name] = setting([], "datasets to train on beside the protocol's")
    extra_ratio: Annotated[float, Field(gt=0)] | None = setting(
        None, "the most extra faces in an epoch for each of the protocol's; null is all"
    )
    mirror_average: bool = setting(False, "also predict the mirrored face, and average: twice the time")
    baseline: Name | None = setting(None, "the variant to compare with; null is the grid's first")
    device: Literal["auto", "cuda", "mps", "cpu"] = setting("auto", "auto (cuda, then mps, then cpu) or one")
    compile: bool = setting(True, "compile the network on a GPU, where a C compiler is installed")
    checkpoint_minutes: float = setting(5.0, "time between checkpoints", ge=0)

    @property
    def weights_file(self) -> str | None:
        return None if self.weights in ("pretrained", "random") else self.weights

    @property
    def models(self) -> dict[str, str]:
        """The other models that this one learns from, by their keys."""
        return self.model_dump(include={"init_from", "teacher"}, exclude_none=True)

    @property
    def plugins(self) -> dict[str, str]:
        """The user's own .py files, by their keys."""
        files = {key: plugin_file(getattr(self, key)) for key in ("backbone", "representation", "loss")}
        return {key: file for key, file in files.items() if file}

    @property
    def crop(self) -> Crop:
        return Crop(self.image_size, self.crop_scale, self.crop_lift)

    @property
    def training_crop(self) -> Crop:
        """The crop with room around it for shifts and zooms."""
        return self.crop.widened(1 + self.zoom + 2 * self.shift)

    @model_validator(mode="after")
    def crop_fits_the_stored_pixels(self) -> Self:
        if (reach := self.training_crop.scale + 2 * abs(self.crop_lift)) > STORED_SCALE:
            raise ValueError(
                f"with its shifts and zooms the crop spans {reach:.1f} face sizes, and {STORED_SCALE} are "
                "stored. Lower crop_scale, shift or zoom."
            )
        return self


class Render(Section):
    count: int = Field(ge=1, le=10_000_000)
    seed: Seed = 0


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
