"""The models of `init_from` and `teacher`. They are resolved once, and the stages use the project's copy."""

import shutil
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path

from headpose.errors import HeadposeError
from headpose.inference.card import CARD, GRAPH, WEIGHTS, Card
from headpose.registry.uris import is_path, model_folder
from headpose.storage.files import atomically, digest, file_digest
from headpose.study.plan import Plan, ResolvedModel
from headpose.study.project import Project
from headpose.study.settings import Settings


def resolve_model(project: Project, plan: Plan, model: str, fetch: Callable[[str], Path]) -> ResolvedModel:
    origin = own_origin(project, plan, model)
    with model_folder(origin["version"] if origin else fetch(model) if is_path(model) else model) as source:
        card = Card.load(source)
        for name in {*card.files, GRAPH, WEIGHTS}:
            card.verified(source, name)
        copy = keep_copy(project, {each.name: each for each in source.glob("[!.]*") if each.is_file()})
    folder = project.root / copy
    network = digest([astuple(card.crop), astuple(card.offset), file_digest(folder / GRAPH)])

    return ResolvedModel(
        seen_whole=project.seen_whole().get(card.fingerprint, []),
        folder=copy,
        weights=digest([network, *map(file_digest, sorted(folder.glob("*.safetensors")))]),
        network=network,
        origin=origin,
    )


def own_origin(project: Project, plan: Plan, model: str) -> dict[str, str] | None:
    """Return the version to start from, for a URI that follows one of the study's own registered models.

    A champion that came from that URI, on today's data, is this study's result and not a new start.
    """
    for name, protocol in plan.study.protocols.items():
        if model.startswith(
            (f"models:/{plan.study.name}-{name}@", f"models:/{plan.study.name}-{name}/latest")
        ):
            if project.lacks_store:
                copies = ", ".join(
                    each.parent.relative_to(project.root).as_posix()
                    for each in project.cache.glob(f"models/*/{CARD}")
                )
                remedy = (
                    f"Name the last run's copy in its place: {copies}"
                    if copies
                    else "Train one first, without it."
                )
                raise HeadposeError(f"this project has no MLflow store, and so no {model}. {remedy}")
            from headpose.registry.store import exact_uri

            sources = [plan.study.datasets[each].render for each in protocol.train]
            data = digest([repr(sources), [plan.data.get(each) for each in protocol.train]])
            with model_folder(version := exact_uri(project, model)) as folder:
                origin = Card.load(folder).origins.get(model)
            return origin if origin and origin["data"] == data else {"version": version, "data": data}
    return None


def keep_copy(project: Project, files: dict[str, Path]) -> str:
    """Return a folder of the project's cache that holds these files, and is named by their content."""
    folder = f".cache/models/{digest({name: file_digest(path) for name, path in files.items()})}"
    for name, path in files.items():
        if not (copy := project.root / folder / name).exists():
            with atomically(copy) as partial:
                shutil.copyfile(path, partial)
    return folder


def check_fit(folder: Path, settings: Settings) -> None:
    """The weights to fine-tune must be of this variant's network."""
    theirs = Card.load(folder).job["settings"]
    unlike = [key for key in ("backbone", "representation") if theirs[key] != getattr(settings, key)]
    if theirs["image_size"] != settings.image_size and (unlike or not fits(folder / WEIGHTS, settings)):
        unlike.append("image_size")
    if unlike:
        wanted = ", ".join(f"{key}: {theirs[key]}" for key in unlike)
        raise HeadposeError(f"it is another network. Set {wanted}")


def fits(weights: Path, settings: Settings) -> bool:
    """Some networks, such as transformers, have weights whose shapes depend on the image size."""
    from safetensors.torch import load_file

    from headpose.models.network import PoseNetwork

    ours = PoseNetwork(
        settings.model_copy(update={"weights": "random", "self_framing": False})
    ).backbone.state_dict()
    return all(key in ours and ours[key].shape == value.shape for key, value in load_file(weights).items())
