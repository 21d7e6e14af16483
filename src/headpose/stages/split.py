"""Write a protocol's manifests: what training may see, what each variant adds, and what is tested."""

import logging

from headpose.datasets import lineage, shards, splits
from headpose.errors import people
from headpose.storage.files import read_json, write_json
from headpose.study.plan import Plan
from headpose.study.project import Project

log = logging.getLogger(__name__)


def split(project: Project, plan: Plan, name: str) -> None:
    study, protocol = plan.study, plan.study.protocols[name]
    sources = lineage.joint_lineage((project.root / each.folder for each in plan.models.values()), project)
    tables = {}
    for dataset in dict.fromkeys(protocol.train + protocol.test + study.extra_datasets):
        labels, summary = (
            shards.read_labels(folder := project.prepared(dataset)),
            read_json(folder / shards.SUMMARY),
        )
        scope = lineage.scope_of(summary["kind"], project.identity, dataset)
        tables[dataset] = labels.assign(seen=lineage.seen(sources, labels, scope))
        if dataset in protocol.train and not summary["has_subjects"]:
            log.warning(
                f"{dataset} has no subject column, so {labels.subject.nunique():,} groups of folders, clips "
                "and near-duplicates stand in for people. A person who is in two may be on two sides."
            )
    sides = splits.split_protocol(protocol, tables)
    extra = {each: splits.extra_part(each, tables, sides) for each in study.extra_datasets}
    for variant, settings in study.used_variants.items():
        write_json(
            project.manifest(name, f"extra/{variant}"), {each: extra[each] for each in settings.extra_data}
        )
    write_json(project.manifest(name, "train"), {side: sides[side] for side in ("train", "validation")})
    write_json(project.manifest(name, "test"), {"test": sides["test"]})
    for side, parts in sides.items():
        counts = (
            f"{part['faces']:,} faces of {people(len(part['subjects']))} in {each}"
            for each, part in parts.items()
        )
        log.info(f"{name} {side}: {', '.join(counts)}")
