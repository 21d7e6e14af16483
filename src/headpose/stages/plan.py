"""Check the study, and write a small file for each thing that a later stage depends on."""

from dataclasses import astuple
from pathlib import Path

from headpose.card import GRAPH, WEIGHTS, Card
from headpose.config import UNTRACKED, Dataset, Settings, Study
from headpose.datasets import formats
from headpose.errors import HeadposeError
from headpose.files import digest, file_digest, write_json, write_text
from headpose.model_source import model_folder
from headpose.plugins import plugin_file
from headpose.project import Project
from headpose.provenance import code_hash, hash_files

MLFLOW = ("headpose.registry",)  # it changes no result
CHECKS = {"min_coverage", "check_geometry"}  # the settings of a dataset that only validate reads


def plan(project: Project, study: Study, versions: dict[str, str] | None = None) -> None:
    """`versions` gives the datasets' hashes where their files are not on this machine."""
    used = study.used_datasets
    paths = {name: project.locate(path) for name in used if (path := study.datasets[name].path) is not None}
    absent = [formats.missing(name, path) for name, path in paths.items() if not path.exists()]
    if absent and not versions:
        raise HeadposeError("\n".join(absent))
    files = {name: own_files(project, name, study.variants[name]) for name in study.grid.variants}
    train_code = code_hash("headpose.stages.train", MLFLOW)
    for name in study.grid.variants:
        check_variant(project, name, study.variants[name], [files[name], train_code])

    sources = {name: source(project, name, study.datasets[name], versions) for name in used}
    for name, dataset in study.datasets.items():
        write_json(project.plan("datasets", name), sources.get(name, {}))
        checks = dataset.model_dump(include=CHECKS) | {"code": code_hash("headpose.stages.validate")}
        write_json(project.plan("checks", name), checks if name in used else {})
    for name in study.grid.protocols:
        sides = study.protocols[name].model_dump() | {"extra_data": study.extra_datasets}
        write_json(project.plan("protocols", name), sides | {"code": code_hash("headpose.stages.split")})
    for job in study.jobs:
        extra_data = {name: sources[name] for name in job.settings.extra_data}
        tracked = job.model_dump(exclude={"settings": UNTRACKED})
        inputs = {"job": tracked, "files": files[job.variant], "extra_data": extra_data, "code": train_code}
        write_json(project.plan("jobs", job.name), inputs)
    write_json(project.plan("stages", "evaluate"), {"code": code_hash("headpose.stages.evaluate", MLFLOW)})
    whole = {"study": study.model_dump(), "code": code_hash("headpose.stages.report")}
    write_json(project.plan("stages", "report"), whole)


def source(project: Project, name: str, dataset: Dataset, versions: dict[str, str] | None = None) -> dict:
    """Describe a dataset by its content, so that moving it changes nothing."""
    described = dataset.model_dump(exclude={"path", *CHECKS})
    if dataset.path is None:
        return described | {"code": code_hash("headpose.stages.prepare")}
    content = versions[name] if versions else content_hash(project, name, project.locate(dataset.path))
    code = code_hash("headpose.stages.prepare", without=("headpose.datasets.rendered",))
    return described | {"content": content, "code": code}


def content_hash(project: Project, name: str, path: Path) -> str:
    samples = formats.list_dataset(path).samples
    files = {file for sample in samples for file in (sample.image, sample.label_file)}
    hashes = hash_files(files, project.cache / "hashes" / f"{name}.json")
    return digest([(sample.name, hashes[sample.image], hashes[sample.label_file]) for sample in samples])


def own_files(project: Project, variant: str, settings: Settings) -> dict[str, str]:
    """Return the hashes of the user's code and weights that a variant names."""
    files = {key: plugin_file(getattr(settings, key)) for key in ("backbone", "representation", "loss")}
    files["weights"] = settings.weights_file
    hashes = {}
    for key, file in files.items():
        if file is not None:
            if not (project.root / file).is_file():
                also = ', or say "pretrained" or "random"' if key == "weights" else ""
                raise HeadposeError(
                    f"params.yaml: variants.{variant}.{key}: no file {file}. Correct the path{also}."
                )
            hashes[key] = file_digest(project.root / file)
    for key, model in settings.models.items():
        try:
            with model_folder(model) as folder:
                hashes[key] = check_start(folder, settings) if key == "init_from" else check_teacher(folder)
        except HeadposeError as error:
            raise HeadposeError(f"params.yaml: variants.{variant}.{key}: {error}") from None
    return hashes


def check_start(folder: Path, settings: Settings) -> str:
    """Return the hash of the weights to fine-tune, which must be of this variant's network."""
    theirs = Card.load(folder).job["settings"]
    unlike = [key for key in ("backbone", "representation") if theirs[key] != getattr(settings, key)]
    if theirs["image_size"] != settings.image_size and (unlike or not fits(folder / WEIGHTS, settings)):
        unlike.append("image_size")
    if unlike:
        raise HeadposeError(
            f"it is another network. Set {', '.join(f'{key}: {theirs[key]}' for key in unlike)}"
        )
    return file_digest(folder / WEIGHTS)


def fits(weights: Path, settings: Settings) -> bool:
    """Some networks, such as transformers, have weights whose shapes depend on the image size."""
    from safetensors.torch import load_file

    from headpose.models.network import PoseNetwork

    ours = PoseNetwork(settings.model_copy(update={"weights": "random"})).backbone.state_dict()
    return all(key in ours and ours[key].shape == value.shape for key, value in load_file(weights).items())


def check_teacher(folder: Path) -> str:
    return digest([astuple(Card.load(folder).crop), file_digest(folder / GRAPH)])


def check_variant(project: Project, variant: str, settings: Settings, code: list) -> None:
    """Check the names that only torch and timm know. They are slow to load, so a pass is remembered."""
    choices = settings.model_dump(include={"backbone", "weights", "representation", "loss"})
    passed = project.cache / "checked" / digest([choices, code])
    try:
        if settings.device in ("cuda", "mps"):
            from headpose.training.hardware import find_device

            find_device(settings.device)
        if not passed.exists():
            from headpose.models.network import check_choices

            check_choices(settings)
            write_text(passed, "")
    except HeadposeError as error:
        raise HeadposeError(f"params.yaml: variants.{variant}.{error}") from None
