"""Make a folder into a git + DVC project."""

import shutil
import subprocess
import sys
import uuid
from pathlib import Path

from headpose.errors import HeadposeError, UsageError
from headpose.stages.dvc_yaml import dvc_yaml, list_arms
from headpose.storage.files import write_text
from headpose.study.compose import PRESETS
from headpose.study.params import parse_study
from headpose.study.project import Project


def scaffold(project: Project, params: str, force: bool) -> None:
    try:
        study = parse_study(params, "params.yaml")
    except HeadposeError as error:
        raise UsageError(str(error)) from None
    root = project.root
    files = {project.params: params, project.pipeline: dvc_yaml()}
    if not force and (present := [path.name for path in files if path.exists()]):
        raise HeadposeError(
            f"{root} already has {' and '.join(present)}. Choose another folder, or pass --force."
        )
    if not shutil.which("git"):
        raise HeadposeError("git is not installed, and DVC needs it. Install git, then try again.")
    for path, text in files.items():
        write_text(path, text)
    list_arms(project, study)
    write_gitignore(root)
    if not project.identity_file.exists():
        write_text(project.identity_file, f"{uuid.uuid4()}\n")

    new_repository = not (root / ".git").exists()
    if new_repository:
        run(root, "git", "init", "--quiet")
    if not (root / ".dvc").exists():
        run(root, sys.executable, "-m", "dvc", "init", "--quiet")
        write_text(root / ".dvc" / "config", "[core]\n    analytics = false\n    check_update = false\n")
    add_lines(root / ".dvcignore", ["__pycache__"])
    if new_repository:  # so that the first run has a commit to record
        ours = [*files, project.identity_file, ".gitignore", ".dvcignore", ".dvc"]
        run(root, "git", "add", "--", *map(str, ours))
        named = (
            subprocess.run(["git", "var", "GIT_AUTHOR_IDENT"], cwd=root, capture_output=True).returncode == 0
        )
        author = [] if named else ["-c", "user.name=headpose", "-c", "user.email=headpose@localhost"]
        run(root, "git", *author, "commit", "--quiet", "--message", "Start a head-pose study")


def write_gitignore(root: Path) -> None:
    add_lines(root / ".gitignore", (PRESETS / "gitignore").read_text(encoding="utf-8").splitlines())


def add_lines(path: Path, lines: list[str]) -> None:
    present = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    write_text(path, "\n".join([*present, *(line for line in lines if line not in present), ""]))


def run(folder: Path, *command: str) -> None:
    if (done := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
        raise HeadposeError(f"`{' '.join(command)}` failed in {folder}: {done.stderr.strip()}")
