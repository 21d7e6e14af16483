"""Check a prepared dataset with Great Expectations, and stop the pipeline if it fails."""

import logging

from headpose.datasets import checks, geometry_check, shards
from headpose.errors import HeadposeError
from headpose.storage.files import file_digest, write_json
from headpose.study.plan import Plan
from headpose.study.project import Project

log = logging.getLogger(__name__)


def validate(project: Project, plan: Plan, name: str) -> None:
    prepared, docs = project.prepared(name), project.reports / "data_docs" / name
    labels, dataset = shards.read_labels(prepared), plan.study.datasets[name]
    faults = geometry_check.faults(prepared, labels, dataset.angles) if dataset.check_geometry else None
    if faults:
        faults.append(
            f"To see for yourself: headpose labels {name}. If they are right: check_geometry: false"
        )
    count, failures = checks.run_checks(name, labels, dataset, docs, faults, plan.study.trains_on(name))
    if failures:
        heading = f"{name} failed {len(failures)} of {count} checks. See {docs / 'index.html'}."
        raise HeadposeError("\n  ".join([heading, *failures]))
    log.info(f"{name}: all {count} checks passed.")
    hashes = {file: file_digest(prepared / file) for file in (shards.LABELS, shards.SUMMARY)}
    write_json(project.validated(name), {"checks_passed": count, "hashes": hashes})
