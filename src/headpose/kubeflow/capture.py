"""Take a project's snapshot. DVC itself says what is tracked, changed and pushed."""

import json
import logging
import os
import subprocess
import sys
import tempfile
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import Any, Literal

from headpose.datasets import formats
from headpose.errors import HeadposeError
from headpose.kubeflow.objects import inside
from headpose.kubeflow.snapshot import HELPERS, RemoteFiles, Snapshot
from headpose.registry.uris import is_uri
from headpose.stages.code_hash import plugin_modules
from headpose.storage.files import ancestry
from headpose.study.config import Study
from headpose.study.params import load_study, parse_yaml
from headpose.study.project import Project

LIMIT = 100_000  # bytes: the snapshot is one argument of a command, and Linux allows 128 kB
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


def capture(project: Project, params: Path, command: Literal["compile", "run", "submit"]) -> Snapshot:
    """`submit` takes only what is whole on S3, `compile` what DVC tracks if it can, and `run` the disk."""
    study = load_study(params)
    files = {
        "params.yaml": params.read_text(encoding="utf-8-sig"),
        project.identity_file.name: project.identity,
    }
    snapshot = Snapshot(files=files | user_code(project, study), commit=project.commit())
    datasets = {path: name for name, path in study.paths.items()}
    weights = [
        path for each in study.used_variants.values() for path in (each.weights_file, *each.models.values())
    ]
    for path in dict.fromkeys([*datasets, *(path for path in weights if path and not is_uri(path))]):
        try:
            if command != "run" or not project.locate(path).exists():
                track(project, snapshot, path, path in datasets, must_be_pushed=command == "submit")
        except HeadposeError as error:
            if command == "run" and path in datasets and not snapshot.outputs:
                formats.refuse_missing({datasets[path]: project.locate(path)})
            if command != "compile":
                raise
            log.warning(f"warning: {error}\nUntil then, this pipeline can run only on this machine.")
            snapshot.tracked.pop(path, None)
        if path not in snapshot.tracked:
            snapshot.home = str(project.root)
    if (size := len(snapshot.text())) > LIMIT:
        raise HeadposeError(
            f"params.yaml, its .py files and the list of its .dvc files take {size:,} bytes, and {LIMIT:,} "
            "can travel with a run. Move code into the image, or `dvc add` folders in place of single files."
        )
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


def track(project: Project, snapshot: Snapshot, path: str, is_dataset: bool, must_be_pushed: bool) -> None:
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
    held = {image: holder(image) for image in (named_images(project, snapshot, path) if is_dataset else [])}
    loose = [image for image, found in held.items() if not found]
    # Among tracked images, one that exists nowhere is a bad row, which prepare will name.
    if stray := loose if loose == list(held) else [each for each in loose if (project.root / each).exists()]:
        raise HeadposeError(
            f"{place} names {len(stray):,} images that DVC does not track, such as {stray[0]}. Keep them "
            "in the project, name them relative to the table, then `dvc add` their folder and `dvc push`."
        )
    outputs |= {name: md5 for found in held.values() for name, md5 in found.items()}
    snapshot.outputs |= outputs
    check_status(project, list(outputs), snapshot.remote if must_be_pushed else None)


def read_output(file: Path) -> str | None:
    match parse_yaml(file.read_bytes(), file.name) if file.is_file() else None:
        case None:
            return None
        case {"outs": [{"md5": str(md5), "hash": "md5"}]}:
            return md5
    raise HeadposeError(f"{file} is not what `dvc add` writes in DVC 3. Delete it, and add its data again.")


def named_images(project: Project, snapshot: Snapshot, path: str) -> list[str]:
    with tempfile.TemporaryDirectory() as scratch:
        root = project.root if project.locate(path).exists() else Path(scratch)
        here = root == project.root
        samples = (
            formats.list_dataset(project.locate(path)).samples
            if here
            else RemoteFiles(snapshot, root).samples(path)
        )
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


def check_status(project: Project, outputs: list[str], remote: str | None) -> None:
    """Refuse data that differs from its .dvc file, or that the remote lacks."""
    here = [f"{path}.dvc" for path in outputs if (project.root / path).exists()]
    if here and (
        changed := " ".join(file.removesuffix(".dvc") for file in dvc(project, "status", "--", *here))
    ):
        raise HeadposeError(f"{changed} has changed since it was added. Run: dvc add {changed} && dvc push")
    if remote and not remote.startswith("s3://"):
        raise HeadposeError(
            "DVC's default remote is not on S3. Run: dvc remote add --default NAME s3://BUCKET/dvc"
        )
    options = ["--granular", "--not-in-remote", "--"]
    if remote and (absent := dvc(project, "data status", *options, *outputs).get("not_in_remote")):
        others = f" and {len(absent) - 1:,} more" if absent[1:] else ""
        raise HeadposeError(f"{remote} lacks {min(absent)}{others}. Run: dvc push")


def dvc(project: Project, command: str, *arguments: str) -> Any:
    call = [sys.executable, "-m", "dvc", *command.split(), "--json", *arguments]
    if (done := subprocess.run(call, cwd=project.root, capture_output=True, text=True)).returncode:
        raise HeadposeError(f"`dvc {command}` failed: {done.stderr.strip()}")
    return json.loads(done.stdout)
