"""What every section of `params.yaml` shares."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from headpose.errors import suggest

Name = Annotated[str, Field(pattern=r"^[a-z0-9_]+$", max_length=60)]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Share = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f'"{key}" is not a key here. {suggest(key, cls.model_fields)}')
        return values
