"""Write a protocol's manifests: what training may see, what each variant adds, and what is tested."""

import logging

from headpose.datasets import lineage, shards, splits
from headpose.storage.files import read_json, write_json
from headpose.study.plan import Plan
from headpose.study.project import Project

log = logging.getLogger(__name__)


def split(project: Project, plan: Plan, name: str) -> None:
    study, protocol = plan.study, plan.study.protocols[name]
    used = dict.fromkeys(protocol.train + protocol.test + study.extra_datasets)
    tables = {each: shards.read_labels(project.prepared(each)) for each in used}
    sides = splits.split_protocol(protocol, tables)
    extra = {each: splits.extra_part(each, tables, sides) for each in study.extra_datasets}
    for variant, settings in study.used_variants.items():
        models = {key: project.root / plan.models[each].folder for key, each in settings.models.items()}
        lineage.refuse_known_people(models, sides["test"])
        write_json(
            project.manifest(name, f"extra/{variant}"), {each: extra[each] for each in settings.extra_data}
        )
    for dataset in protocol.train:
        if not read_json(project.prepared(dataset) / shards.SUMMARY)["has_subjects"]:
            log.warning(
                f"{dataset} has no subject column, so it is split into runs of consecutive file names. "
                "One person may be on two sides, which flatters the scores. Add the column."
            )
    write_json(project.manifest(name, "train"), {side: sides[side] for side in ("train", "validation")})
    write_json(project.manifest(name, "test"), {"test": sides["test"]})
    for side, parts in sides.items():
        counts = ", ".join(f"{part['faces']:,} of {each}" for each, part in parts.items())
        log.info(f"{name} {side}: {counts}")
