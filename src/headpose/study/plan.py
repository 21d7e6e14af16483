"""A study with every address resolved to content. The stages read this, and never params.yaml."""

from pydantic import BaseModel

from headpose.study.config import Study
from headpose.study.settings import Settings


class ResolvedModel(BaseModel):
    """The model that an `init_from` or a `teacher` named when the plan was made."""

    folder: str  # the project's own copy
    weights: str  # their hash
    network: str  # the hash of all that its answers depend on
    seen_whole: list[str]  # the datasets of which it counts as having seen every face
    origin: dict[str, str] | None = None  # of the project's own champion: its version, and today's data


class Plan(BaseModel):
    study: Study
    project: str  # its identity
    paths: dict[str, str]  # by dataset: where it is
    data: dict[str, str]  # by dataset: its hash
    plugins: dict[str, dict[str, str]]  # by arm and setting: the hash of the user's code
    weights: dict[str, str]  # by the path in params.yaml: the project's own copy
    models: dict[str, ResolvedModel]  # by the path or URI in params.yaml

    def cached_files(self, settings: Settings) -> list[str]:
        folders = [self.models[each].folder for each in settings.models.values()]
        return folders + ([self.weights[settings.weights]] if settings.weights_file else [])
