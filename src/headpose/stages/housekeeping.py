"""Keep the project's cache to what today's grid uses."""

import shutil
from contextlib import suppress
from pathlib import Path

from headpose.geometry.crop import Crop
from headpose.stages.code_hash import package_hash
from headpose.storage.files import digest, read_json
from headpose.study.config import Study
from headpose.study.plan import Plan
from headpose.study.project import Project


def decoded_file(project: Project, faces: str, crop: Crop) -> Path:
    code = package_hash("headpose.datasets.decoded")
    return project.cache / "faces" / f"{digest([faces, repr(crop), code])}.rgb"


def drop_unused_faces(project: Project, study: Study) -> None:
    used = set()
    for protocol in study.grid.protocols:
        for arm, settings in study.used_variants.items():
            with suppress(FileNotFoundError):  # it has not been split yet
                sides = read_json(project.manifest(protocol, "train"))
                train = sides["train"] | read_json(project.manifest(protocol, f"extra/{arm}"))
                for parts, crop in (train, settings.training_crop), (sides["validation"], settings.crop):
                    used |= {decoded_file(project, part["hash"], crop).stem for part in parts.values()}
    for file in project.cache.glob("faces/*"):
        if file.name.lstrip(".").partition(".")[0] not in used:
            file.unlink(missing_ok=True)


def drop_unused_models(project: Project, plan: Plan) -> None:
    used = {project.root / each.folder for each in plan.models.values()}
    used |= {project.root.joinpath(file).parent for file in plan.weights.values()}
    for folder in set(project.cache.glob("models/*")) - used:
        shutil.rmtree(folder)
