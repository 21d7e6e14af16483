"""What `dvc add` and `dvc push` have done in a project."""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache, partial
from pathlib import Path

from headpose.buckets import open_bucket
from headpose.cluster import objects, remote
from headpose.cluster.objects import Hashes
from headpose.errors import HeadposeError
from headpose.params import parse_yaml
from headpose.project import Project

BOTO_SETTINGS = {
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


def connect(project: Project) -> str:
    """Return the URL of the default remote, and give boto3 in this process what DVC knows of it."""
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
    for key, name in BOTO_SETTINGS.items():
        if isinstance(settings.get(key), str):
            os.environ[name] = settings[key]
    return settings["url"]


def find_outputs(project: Project, path: str, with_images: bool) -> Hashes:
    """Return the outputs of `dvc add` that hold a path and the images that it names."""
    objects.inside(project.root, path)
    if not (outputs := holders(project, [path])[path]):
        raise HeadposeError(
            f"DVC does not track {path}, so no pod can fetch it. Run: dvc add {path} && dvc push"
        )
    images = named_images(project, path, outputs) if with_images else []
    held = holders(project, images)
    loose = [image for image, found in held.items() if not found]
    # Among tracked images, one that exists nowhere is a bad row, which prepare will name.
    if stray := loose if loose == images else [image for image in loose if (project.root / image).exists()]:
        raise HeadposeError(
            f"{path} names {len(stray):,} images that DVC does not track, such as {stray[0]}. Keep them "
            "in the project, name them relative to the table, then `dvc add` their folder and `dvc push`."
        )
    for found in held.values():
        outputs |= found
    check_unchanged(project, outputs)
    return outputs


def holders(project: Project, paths: list[str]) -> dict[str, Hashes]:
    """Return for each path the output that is it, or a folder above it. That is empty if there is none."""
    read = cache(partial(read_output, project))
    steps = {path: [] if path.startswith(("/", "../")) else remote.ancestry(path) for path in paths}
    return {path: next(filter(None, map(read, steps[path])), {}) for path in paths}


def read_output(project: Project, path: str) -> Hashes:
    if not (file := project.root / f"{path}.dvc").is_file():
        return {}
    match parse_yaml(file.read_bytes(), f"{path}.dvc"):
        case {"outs": [{"md5": str(md5), "hash": "md5"}]}:
            return {path: md5}
    raise HeadposeError(
        f"{path}.dvc is not what `dvc add` writes in DVC 3. Delete it, and run: dvc add {path}"
    )


def named_images(project: Project, path: str, outputs: Hashes) -> list[str]:
    if (project.root / path).exists():
        return remote.images_outside(project.root, path)
    if not Path(path).suffix:  # a folder, which is too large to fetch for a look
        return []
    check_pushed(project, outputs)
    with tempfile.TemporaryDirectory() as scratch:
        remote.fetch(open_bucket(connect(project)), outputs, path, Path(scratch))
        return remote.images_outside(Path(scratch), path)


def check_unchanged(project: Project, outputs: Hashes) -> None:
    """Refuse data that differs from its .dvc file: the pods would quietly train on the older version."""
    if not (here := [f"{path}.dvc" for path in outputs if (project.root / path).exists()]):
        return
    command = [sys.executable, "-m", "dvc", "status", "--json", "--", *here]
    if (done := subprocess.run(command, cwd=project.root, capture_output=True, text=True)).returncode:
        raise HeadposeError(f"`dvc status` failed: {done.stderr.strip()}")
    if changed := " ".join(file.removesuffix(".dvc") for file in json.loads(done.stdout)):
        raise HeadposeError(f"{changed} has changed since it was added. Run: dvc add {changed} && dvc push")


def check_pushed(project: Project, outputs: Hashes) -> None:
    bucket = open_bucket(connect(project))
    if absent := objects.absent(bucket, outputs) or objects.absent(
        bucket, remote.list_files(bucket, outputs)
    ):
        others = f" and {len(absent) - 1:,} more" if absent[1:] else ""
        raise HeadposeError(f"{bucket.location} lacks {absent[0]}{others}. Run: dvc push")
