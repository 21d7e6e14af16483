"""Package a job's weights as a model folder. What describes a model enters here, and retrains nothing."""

import shutil
from pathlib import Path
from typing import Any

import torch

from headpose.datasets import formats, lineage, shards
from headpose.datasets.parts import Part, select
from headpose.geometry.offset import Offset
from headpose.inference.card import GRAPH, HEADS, WEIGHTS, Card
from headpose.inference.mtcnn_graphs import write_graphs
from headpose.models.network import PoseNetwork
from headpose.models.onnx_export import write_onnx
from headpose.models.weights import load_weights
from headpose.storage.files import read_json
from headpose.study.dataset import Dataset
from headpose.study.plan import Plan
from headpose.study.project import Project
from headpose.study.settings import Settings

REALITY_GAP = 4.5  # degrees that photographs add to an error on renders; fitted on development faces


def export(project: Project, plan: Plan, name: str) -> None:
    job, folder = plan.study.job(name), project.model(name)
    torch.manual_seed(job.seed)
    network, training, examples = load_weights(project.weights(name), job.settings)
    write_graphs(folder)
    for file in WEIGHTS, HEADS:
        shutil.copyfile(project.weights(name) / file, folder / file)
    validated_on = [plan.study.datasets[each] for each in plan.study.protocols[job.protocol].train]
    write_onnx(network, examples, folder / GRAPH, REALITY_GAP * all(each.render for each in validated_on))

    parts = read_json(project.manifest(job.protocol, "train"))["train"]
    parts |= read_json(project.manifest(job.protocol, f"extra/{job.arm}"))
    models = {key: project.root / plan.models[each].folder for key, each in job.settings.models.items()}
    inherited = lineage.joint_lineage(models.values(), project)
    data = {
        each: describe_data(project.prepared(each), plan.study.datasets[each], parts[each]) for each in parts
    }
    own = [
        lineage.Source.of(
            lineage.scope_of(data[each]["kind"], project.identity, each),
            select(shards.read_labels(project.prepared(each)), part),
        )
        for each, part in parts.items()
    ]
    lineage.write_lineage(folder, own + inherited)
    parameters, multiply_accumulates = network.count()
    facts: dict[str, Any] = training._asdict() | {"offset": Offset(**training.offset)}
    Card(
        crop=job.settings.crop,
        normalization={"mean": network.mean.flatten().tolist(), "std": network.deviation.flatten().tolist()},
        job=job.tracked,
        data=data,
        starting_weights=describe_origin(network, job.settings, models),
        origins={uri: found for uri in job.settings.models.values() if (found := plan.models[uri].origin)},
        parameters=parameters,
        multiply_accumulates=multiply_accumulates,
        **facts,
    ).save(folder)


def describe_data(prepared: Path, dataset: Dataset, part: Part) -> dict:
    kind = read_json(prepared / shards.SUMMARY)["kind"]
    about = {"kind": kind, "licence": dataset.licence or formats.LICENCES[kind]}
    return about | {"camera": dataset.camera, "faces": part["faces"], "hash": part["hash"]}


def describe_origin(network: PoseNetwork, settings: Settings, models: dict[str, Path]) -> dict[str, str]:
    """Return where the network's first knowledge comes from, and every licence that comes with it."""
    origins = [describe_model(folder, key) for key, folder in models.items()]
    if "init_from" not in models:
        origins.insert(0, describe_weights(network, settings))
    sources, licences = zip(*origins, strict=True)
    return {"source": ", ".join(sources), "licence": "; ".join(licences)}


def describe_model(folder: Path, key: str) -> tuple[str, str]:
    card = Card.load(folder)
    licences = dict.fromkeys(each["licence"] for each in [card.starting_weights, *card.data.values()])
    source = f"headpose model {card.fingerprint}"
    return f"{source} as its teacher" if key == "teacher" else source, "; ".join(licences)


def describe_weights(network: PoseNetwork, settings: Settings) -> tuple[str, str]:
    if settings.weights_file:
        return Path(settings.weights_file).name, "not stated"
    if settings.weights == "pretrained" and (source := network.source.get("hf_hub_id")):
        return f"huggingface.co/{source}", network.source.get("license", "not stated")
    return "the network's own initialisation", "none"
