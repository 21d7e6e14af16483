"""The settings of a training run: `defaults` and each variant in `params.yaml`."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from headpose.geometry.crop import STORED_SCALE, Crop
from headpose.study.plugins import plugin_file
from headpose.study.schema import Name, Section

# These settings change no result, so changing them retrains nothing.
UNTRACKED = {"device", "compile", "checkpoint_minutes", "baseline"}
ROUGHEST = 2  # times `shift` and `zoom`, for a few of the faces of a network that frames itself


def setting(default: Any, comment: str, **limits: Any) -> Any:
    return Field(default, description=comment, **limits)


class Settings(Section):
    """Every setting of a training run. The defaults are the 9D + SVD paper's recipe."""

    backbone: str = setting(
        "tf_efficientnetv2_s.in21k_ft_in1k", "a timm name, lwposr, repvgg_b1g2 or file.py:name"
    )
    weights: str = setting("pretrained", "pretrained, random, or a .safetensors file for the backbone")
    init_from: str | None = setting(None, "fine-tune this model folder or MLflow URI instead")
    learn_offset: bool = setting(False, "first learn the labels' constant offset from init_from's answers")
    teacher: str | None = setting(None, "a model folder or URI whose answers count as much as the labels")
    representation: str = setting("svd9", "svd9, sixd, quaternion, euler, vectors or file.py:name")
    loss: str = setting("geodesic", "geodesic, l2, mae, mae_ortho or file.py:name")
    self_framing: bool = setting(False, "also learn landmarks, the next box, and whether a head is there")
    image_size: int = setting(224, "the side of the network's input, in pixels", ge=32, le=1024)
    crop_scale: float = setting(1.8, "the side of the crop, in face sizes", ge=0.5, le=3)
    crop_lift: float = setting(0.14, "how far the crop is moved up, in face sizes", ge=-0.5, le=0.5)
    epochs: Annotated[int, Field(ge=1)] | Literal["auto"] = setting(
        30, "a number, or auto: as many as show auto_faces, from 6 to 100"
    )
    auto_faces: int = setting(120_000, "how many faces `epochs: auto` shows the network", ge=1)
    enough_faces: Annotated[int, Field(ge=1)] | None = setting(
        None, "with fewer to train on, auto_faces and the rates shrink by the root of the share"
    )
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
        return self.crop.widened(1 + (ROUGHEST if self.self_framing else 1) * (self.zoom + 2 * self.shift))

    @model_validator(mode="after")
    def crop_fits_the_stored_pixels(self) -> Self:
        if (reach := self.training_crop.scale + 2 * abs(self.crop_lift)) > STORED_SCALE:
            raise ValueError(
                f"with its shifts and zooms the crop spans {reach:.1f} face sizes, and {STORED_SCALE} are "
                "stored. Lower crop_scale, shift or zoom."
            )
        return self
