"""Write a protocol's two manifests: what training may see, and what it is tested on."""

import logging

from headpose.config import Protocol
from headpose.datasets import shards, splits
from headpose.files import read_json, write_json
from headpose.project import Project

log = logging.getLogger(__name__)


def split(project: Project, name: str) -> None:
    plan = project.planned("protocols", name)
    protocol = Protocol(train=plan["train"], test=plan["test"])
    extra = [dataset for dataset in plan["extra_data"] if dataset not in protocol.train + protocol.test]
    tables = {
        each: shards.read_labels(project.prepared(each)) for each in protocol.train + protocol.test + extra
    }
    sides = splits.split_protocol(protocol, tables)
    for dataset in extra:
        splits.check_extra_data(dataset, tables, sides)
    for dataset in protocol.train:
        if not read_json(project.prepared(dataset) / shards.SUMMARY)["has_subjects"]:
            log.warning(
                f"{dataset} has no subject column, so it is split into runs of consecutive file names. "
                "One person may be on two sides, which flatters the scores. Add the column."
            )
    write_json(project.manifest(name, "train"), {side: sides[side] for side in ("train", "validation")})
    write_json(project.manifest(name, "test"), {"test": sides["test"]})
    for side, parts in sides.items():
        log.info(
            f"{name} {side}: " + ", ".join(f"{part['faces']:,} of {each}" for each, part in parts.items())
        )
