"""Take a project's snapshot. DVC says what it tracks, and whether that has changed."""

import json
import logging
import os
import subprocess
import sys
import tempfile
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import Literal

from headpose.datasets import formats
from headpose.errors import HeadposeError
from headpose.kubeflow.objects import Hashes, absent, expand, inside
from headpose.kubeflow.snapshot import HELPERS, RemoteFiles, Snapshot
from headpose.registry.uris import is_path
from headpose.stages.code_hash import plugin_modules
from headpose.storage.buckets import Bucket
from headpose.storage.files import ancestry
from headpose.study.config import Study
from headpose.study.dataset import Dataset
from headpose.study.params import load_study, parse_yaml
from headpose.study.project import Project

AWS_SETTINGS = {
    "endpointurl": "AWS_ENDPOINT_URL",
    "region": "AWS_DEFAULT_REGION",
    "profile": "AWS_PROFILE",
    "access_key_id": "AWS_ACCESS_KEY_ID",
    "secret_access_key": "AWS_SECRET_ACCESS_KEY",
    "session_token": "AWS_SESSION_TOKEN",
    "credentialpath": "AWS_SHARED_CREDENTIALS_FILE",
    "configpath": "AWS_CONFIG_FILE",
    "ssl_verify": "AWS_CA_BUNDLE",
}

log = logging.getLogger(__name__)


def capture(
    project: Project, params: Path, command: Literal["compile", "run", "submit", "publish"]
) -> Snapshot:
    """`run` takes the files on disk, `compile` what DVC tracks if it can, and the others what is pushed."""
    study = load_study(params)
    files = {
        "params.yaml": params.read_text(encoding="utf-8-sig"),
        project.identity_file.name: project.identity,
    }
    files |= {path.name: path.read_text() for path in (project.pins, project.earlier_models) if path.exists()}
    snapshot = Snapshot(files=files | user_code(project, study), commit=project.commit())
    datasets = {path: name for name, path in study.paths.items()}
    weights = [
        path for each in study.used_variants.values() for path in (each.weights_file, *each.models.values())
    ]
    for path in dict.fromkeys([*datasets, *(path for path in weights if path and is_path(path))]):
        try:
            if command != "run" or not project.locate(path).exists():
                track(
                    project,
                    snapshot,
                    path,
                    study.datasets.get(datasets.get(path, "")),
                    command,
                )
        except HeadposeError as error:
            if command == "run" and path in datasets and not snapshot.outputs:
                formats.refuse_missing({datasets[path]: project.locate(path)})
            if command != "compile":
                raise
            log.warning(f"warning: {error}\nUntil then, this pipeline can run only on this machine.")
            snapshot.tracked.pop(path, None)
        if path not in snapshot.tracked:
            snapshot.home = str(project.root)
    return snapshot


def user_code(project: Project, study: Study) -> dict[str, str]:
    """Return each plugin, and every helper module that it imports, by its place in a pod."""
    places = {}
    for name in {file for settings in study.used_variants.values() for file in settings.plugins.values()}:
        if not (file := inside(project.root, name)).is_file():
            raise HeadposeError(f"params.yaml names {name}, and there is no such file. Correct the path.")
        places[name] = file
        for module, path in plugin_modules(file).items():
            if not module.startswith("headpose/"):
                folder = Path(name).parent if path == file.parent / module else Path(HELPERS)
                places[(folder / module).as_posix()] = path
    return {name: decode_source(path.read_bytes()) for name, path in sorted(places.items())}


def track(project: Project, snapshot: Snapshot, path: str, dataset: Dataset | None, command: str) -> None:
    """Add the outputs of `dvc add` that hold a path, and the images that it names."""
    inside(project.root, place := project.relative(str(project.locate(path))))
    read = cache(lambda name: read_output(project.root / f"{name}.dvc"))

    def holder(name: str) -> dict[str, str]:
        steps = [] if name.startswith(("/", "../")) else ancestry(name)
        return next(({step: md5} for step in steps if (md5 := read(step))), {})

    if not (outputs := holder(place)):
        raise HeadposeError(
            f"DVC does not track {place}, so no pod can fetch it. Run: dvc add {place} && dvc push"
        )
    snapshot.outputs |= outputs
    snapshot.tracked[path], snapshot.remote = place, connect(project)
    held = {image: holder(image) for image in (named_images(project, snapshot, dataset) if dataset else [])}
    loose = [image for image, found in held.items() if not found]
    # Among tracked images, one that exists nowhere is a bad row, which prepare will name.
    if stray := loose if loose == list(held) else [each for each in loose if (project.root / each).exists()]:
        raise HeadposeError(
            f"{place} names {len(stray):,} images that DVC does not track, such as {stray[0]}. Keep them "
            "in the project, name them relative to the table, then `dvc add` their folder and `dvc push`."
        )
    outputs |= {name: md5 for found in held.values() for name, md5 in found.items()}
    snapshot.outputs |= outputs
    check_unchanged(project, outputs)
    if command == "submit" and not snapshot.remote.startswith("s3://"):
        raise HeadposeError(
            "DVC's default remote is not on S3. Run: dvc remote add --default NAME s3://BUCKET/dvc"
        )
    if command in ("submit", "publish"):
        check_pushed(Bucket(snapshot.remote), outputs)


def read_output(file: Path) -> str | None:
    match parse_yaml(file.read_bytes(), file.name) if file.is_file() else None:
        case None:
            return None
        case {"outs": [{"md5": str(md5), "hash": "md5"}]}:
            return md5
    raise HeadposeError(f"{file} is not what `dvc add` writes in DVC 3. Delete it, and add its data again.")


def named_images(project: Project, snapshot: Snapshot, dataset: Dataset) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        if (path := project.locate(str(dataset.path))).exists():
            root, samples = project.root, formats.list_dataset(path, dataset.columns).samples
        else:
            root, samples = Path(scratch), RemoteFiles(snapshot, Path(scratch)).samples(dataset)
    return sorted(
        {
            each.name if Path(each.name).is_absolute() else os.path.relpath(each.image, root)
            for each in samples
        }
    )


def connect(project: Project) -> str:
    """Return the URL of the default remote, and give this process what DVC knows of it."""
    from dvc.config import Config, ConfigError

    try:
        config = Config(str(project.root / ".dvc"))
    except ConfigError as error:
        raise HeadposeError(f".dvc/config: {error}") from None
    if not (settings := config["remote"].get(config["core"].get("remote"))):
        raise HeadposeError("DVC has no default remote. Run: dvc remote add --default data s3://BUCKET/dvc")
    if settings.get("version_aware") or settings.get("worktree"):
        raise HeadposeError(
            "Pods fetch data by its hash, which a version_aware remote hides. Use a plain one."
        )
    os.environ |= {
        name: settings[key] for key, name in AWS_SETTINGS.items() if isinstance(settings.get(key), str)
    }
    return settings["url"]


def check_unchanged(project: Project, outputs: Hashes) -> None:
    """Refuse data that differs from its .dvc file: the pods would quietly train on the older version."""
    if not (here := [f"{path}.dvc" for path in outputs if (project.root / path).exists()]):
        return
    command = [sys.executable, "-m", "dvc", "status", "--json", "--", *here]
    if (done := subprocess.run(command, cwd=project.root, capture_output=True, text=True)).returncode:
        raise HeadposeError(f"`dvc status` failed: {done.stderr.strip()}")
    if changed := " ".join(file.removesuffix(".dvc") for file in json.loads(done.stdout)):
        raise HeadposeError(f"{changed} has changed since it was added. Run: dvc add {changed} && dvc push")


def check_pushed(remote: Bucket, outputs: Hashes) -> None:
    if lacking := absent(remote, outputs) or absent(remote, expand(remote, outputs)):
        others = f" and {len(lacking) - 1:,} more" if lacking[1:] else ""
        raise HeadposeError(f"{remote.location} lacks {lacking[0]}{others}. Run: dvc push")
