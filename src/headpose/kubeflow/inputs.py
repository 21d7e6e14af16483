"""The pipeline's inputs: another version of the data, and other settings for the same grid."""

import json
import re

from ruamel.yaml import YAML

from headpose.errors import HeadposeError, located, suggest
from headpose.kubeflow.snapshot import Snapshot
from headpose.stages.work import Graph
from headpose.storage.buckets import Bucket
from headpose.storage.files import digest
from headpose.study.compose import change, inline
from headpose.study.params import dump_yaml, parse_yaml
from headpose.study.sweep import swept_settings

LATEST = "latest"


def versions(snapshot: Snapshot) -> Bucket:
    """A DVC remote knows only hashes, so a project's versions are listed in a folder beside them."""
    if not snapshot.remote:
        raise HeadposeError("This study has no data that DVC tracks, and so no versions of it.")
    return Bucket(f"{snapshot.remote}/headpose/{digest([snapshot.identity, snapshot.study.name])[:12]}")


def publish_version(snapshot: Snapshot) -> str:
    """Make the snapshot's data the latest version, and return its name."""
    content = {"format": 1, "outputs": snapshot.outputs, "tracked": snapshot.tracked}
    bucket, name = versions(snapshot), digest(content)[:12]
    for key in name, LATEST:
        bucket.write(f"{key}.json", json.dumps(content).encode())
    return name


def apply(snapshot: Snapshot, data_version: str, settings: str) -> Snapshot:
    changed = snapshot
    if data_version := data_version.strip().lower():
        changed = with_data(changed, data_version)
    if settings.strip():
        with located("settings: "):
            changed = with_settings(changed, settings)
    return changed


def with_data(snapshot: Snapshot, name: str) -> Snapshot:
    bucket = versions(snapshot)
    if not (re.fullmatch(r"\w+", name) and bucket.has(f"{name}.json")):
        raise HeadposeError(f'No data version "{name}" is published. Run: python -m pipelines publish-data')
    version = json.loads(bucket.read(f"{name}.json"))
    if lacking := snapshot.tracked.keys() - version["tracked"].keys():
        raise HeadposeError(
            f'Data version "{name}" has no {min(lacking)}. Upload the pipeline of that version.'
        )
    return snapshot.model_copy(update={key: version[key] for key in ("outputs", "tracked")})


def with_settings(snapshot: Snapshot, settings: str) -> Snapshot:
    if not isinstance(changes := parse_yaml(settings, "its text"), dict):
        raise HeadposeError("give keys and values, as in {epochs: 3, variants.small.turn: 10}.")
    params = YAML().load(snapshot.files["params.yaml"])
    params["defaults"] = params.get("defaults") or {}
    if swept := changes.keys() & swept_settings(snapshot.study.grid.sweep):
        raise HeadposeError(f"grid.sweep gives {min(swept)} its values. Change them, and compile again.")
    for key, value in changes.items():
        change(params, str(key), inline(value))
    changed = snapshot.model_copy(update={"files": snapshot.files | {"params.yaml": dump_yaml(params)}})
    after, before = changed.study, snapshot.study
    for section in "variants", "datasets", "protocols":
        known = getattr(before, section)
        if unknown := getattr(after, section).keys() - known.keys():
            raise HeadposeError(f'{section} has no "{min(unknown)}". {suggest(min(unknown), known)}')
    if set(Graph(after).work) != set(Graph(before).work):
        raise HeadposeError(
            "they change the grid or its datasets, and so the pipeline's tasks. Compile it again."
        )
    return changed
