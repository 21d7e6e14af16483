"""Check the study, resolve what it names, and write each piece of work's settings and code to a file."""

import os
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

from headpose.datasets import content, formats
from headpose.datasets.sample import Sample
from headpose.errors import HeadposeError, located
from headpose.stages.code_hash import package_hash, plugin_hash
from headpose.stages.dvc_yaml import refuse_stale
from headpose.stages.housekeeping import drop_unused_models
from headpose.stages.starting_models import check_fit, keep_copy, resolve_model
from headpose.stages.table import STAGES, Stage, training_code
from headpose.stages.work import Graph, Work
from headpose.storage.files import digest, write_json, write_text
from headpose.study.config import Study
from headpose.study.dataset import Dataset
from headpose.study.plan import Plan
from headpose.study.project import Project
from headpose.study.settings import Settings
from headpose.study.sweep import Arm


class LocalFiles:
    """The data and weights that params.yaml names, on this machine."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def fetch(self, path: str) -> Path:
        return self.project.locate(path)

    def describe(self, name: str, dataset: Dataset) -> tuple[str, str]:
        """Return where a dataset is, and its hash."""
        samples = formats.list_dataset(
            found := self.project.locate(str(dataset.path)), dataset.columns
        ).samples
        return str(found), self.hash(name, samples)

    def hash(self, name: str, samples: list[Sample]) -> str:
        return content.content_hash(samples, content.hash_files(content.files_of(samples), self.memo(name)))

    def memo(self, name: str) -> Path:
        return self.project.cache / "md5" / f"{name}.json"


def plan(project: Project, study: Study) -> None:
    if "DVC_STAGE" in os.environ:
        refuse_stale(project, study)
    formats.refuse_missing({name: project.locate(path) for name, path in study.paths.items()})
    for arm in study.arms.values():
        if arm.settings.device in ("cuda", "mps"):
            from headpose.training.devices import find_device

            with located(f"params.yaml: variants.{arm.variant}."):
                find_device(arm.settings.device)
    write_plan(project, resolved := resolve(project, study, LocalFiles(project), check_arm))
    drop_unused_models(project, resolved)


def resolve(
    project: Project, study: Study, files: LocalFiles, check: Callable[[Project, Arm], dict[str, str]]
) -> Plan:
    """`check` gives the hashes of an arm's plugins."""
    plugins = {name: check(project, arm) for name, arm in study.arms.items()}
    found = {name: files.describe(name, study.datasets[name]) for name in study.paths}
    paths, data = ({name: pair[side] for name, pair in found.items()} for side in (0, 1))
    resolved = Plan(
        study=study, project=project.identity, paths=paths, data=data, plugins=plugins, weights={}, models={}
    )
    for arm in study.arms.values():
        settings = arm.settings
        if (path := settings.weights_file) and path not in resolved.weights:
            if not (file := files.fetch(path)).is_file():
                raise HeadposeError(
                    f"params.yaml: {arm.place}weights: no file {path}. "
                    'Correct the path, or say "pretrained" or "random".'
                )
            resolved.weights[path] = f"{keep_copy(project, {'weights': file})}/weights"
        for key, model in settings.models.items():
            with located(f"params.yaml: {arm.place}{key}: "):
                if model not in resolved.models:
                    resolved.models[model] = resolve_model(project, resolved, model, files.fetch)
                if key == "init_from":
                    check_fit(project.root / resolved.models[model].folder, settings)
    return resolved


def write_plan(project: Project, resolved: Plan) -> None:
    write_json(project.plan, resolved.model_dump())
    for work in Graph(resolved.study).work:
        if not (stage := STAGES[work.stage]).always:
            without = tuple(name for name, runs in stage.optional(resolved, work.name).items() if not runs)
            settings = stage.settings(resolved, work.name)
            write_json(project.root / work.deps[0], {"settings": settings} | code_of(stage, without))
    for name in resolved.study.datasets.keys() - resolved.study.used_datasets:  # DVC lists these too
        for stage in (each for each in STAGES.values() if each.over == "dataset"):
            write_json(project.root / Work(stage.name, name).deps[0], {})


def code_of(stage: Stage, without: tuple[str, ...] = ()) -> dict[str, str]:
    libraries = {name: ".".join(version(name).split(".")[:2]) for name in stage.libraries}
    return {"code": package_hash(f"headpose.stages.{stage.name}", without)} | libraries


def plugin_hashes(project: Project, settings: Settings) -> dict[str, str]:
    hashes = {}
    for key, file in settings.plugins.items():
        if not (project.root / file).is_file():
            raise HeadposeError(f"{key}: no file {file}. Correct the path.")
        with located(f"{key}: "):
            hashes[key] = f"{plugin_hash(project.root / file)}:{getattr(settings, key).rpartition(':')[2]}"
    return hashes


def check_arm(project: Project, arm: Arm) -> dict[str, str]:
    """Return the hashes of its plugins. Torch and timm are slow to load, so a pass is remembered."""
    with located(f"params.yaml: {arm.place}"):
        plugins = plugin_hashes(project, settings := arm.settings)
        choices = settings.model_dump(include={"backbone", "weights", "representation", "loss"})
        code = code_of(STAGES["train"], tuple(training_code(settings)))
        if not (passed := project.cache / "checked" / digest([choices, plugins, code])).exists():
            from headpose.models.network import check_choices

            check_choices(settings)
            write_text(passed, "")
    return plugins
