"""The schema of `cluster.yaml`: what differs from one cluster to the next."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from headpose.errors import HeadposeError
from headpose.study.params import explain, parse_yaml
from headpose.study.schema import Section

Size = Annotated[str, Field(pattern=r"^\d+(\.\d+)?[KMGT]i?$")]
ObjectName = Annotated[str, Field(pattern=r"^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=253)]


class Resources(Section):
    cpu: float = Field(default=4, gt=0)
    memory: Size = "16Gi"


class Toleration(Section):
    key: str | None = None
    operator: Literal["Equal", "Exists"] | None = None
    value: str | None = None
    effect: Literal["NoExecute", "NoSchedule", "PreferNoSchedule"] | None = None
    toleration_seconds: int | None = None


class Training(Resources):
    cpu: float = Field(default=8, gt=0)
    memory: Size = "32Gi"
    shared_memory: Size = "4Gi"
    gpu: str | None = "nvidia.com/gpu"
    node_selector: dict[str, str] = Field(default_factory=dict)
    tolerations: list[Toleration] = Field(default_factory=list)


class Scratch(Section):
    size: Size = "50Gi"
    storage_class: ObjectName | None = None


class Cluster(Section):
    image: str = Field(default="headpose:latest", pattern=r"^[\w./:@-]+$")
    pipelines_version: str = Field(default="2.15", pattern=r"^2\.\d+(\.\d+)?$")
    mlflow_url: str | None = Field(default=None, pattern=r"^https?://[^\s@()]+$")
    pull_secret: ObjectName | None = None
    service_account: ObjectName | None = None
    config_map: ObjectName = "headpose"
    secret: ObjectName = "headpose"
    parallelism: int = Field(default=4, ge=1)
    retries: int = Field(default=3, ge=0)
    training: Training = Training()
    other_tasks: Resources = Resources()
    tolerations: list[Toleration] = Field(default_factory=list)
    scratch: Scratch = Scratch()
    weights_claim: ObjectName | None = None
    env: dict[str, str] = Field(default_factory=dict)

    @property
    def release(self) -> tuple[int, ...]:
        return tuple(map(int, self.pipelines_version.split(".")))

    @field_validator("pipelines_version", mode="before")
    @classmethod
    def is_supported(cls, version: Any) -> str:
        text = str(version).removeprefix("v")
        if isinstance(version, float) and len(text) == 3:
            raise ValueError(f"YAML reads {text} and {text}0 as one number. Write {text}.0 or {text}0.0.")
        if re.fullmatch(r"2\.(\d|1[0-4])(\.\d+)?", text):
            raise ValueError(
                f"Pipelines {text} is too old. The oldest that will do is 2.15, of Kubeflow 1.11."
            )
        return text

    @field_validator("env")
    @classmethod
    def holds_no_credential(cls, env: dict[str, str]) -> dict[str, str]:
        for name, value in env.items():
            if re.search("SECRET|PASSWORD|TOKEN|_KEY", name.upper()) or re.search("://[^/]*@", value):
                raise ValueError(
                    f"{name} looks like a credential, which the UI would show. Put it in the Secret."
                )
        return env


def load_cluster(path: Path | None, changes: dict) -> Cluster:
    origin = path.name if path else "the options"
    written = (parse_yaml(path.read_bytes(), origin) if path else None) or {}
    try:
        return Cluster.model_validate(written | changes if isinstance(written, dict) else written)
    except ValidationError as error:
        lines = [
            ": ".join(filter(None, [origin, ".".join(map(str, fault["loc"])), describe(fault)]))
            for fault in error.errors()
        ]
        raise HeadposeError("\n".join(lines)) from None


def describe(fault: Any) -> str:
    if fault["loc"] == ("mlflow_url",):
        return "give an http:// or https:// address, without a password."
    if fault["type"] == "string_pattern_mismatch":
        return f'"{fault["input"]}" should match {fault["ctx"]["pattern"]}.'
    return explain(fault)
