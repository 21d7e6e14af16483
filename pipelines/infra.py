"""Write what builds the images and starts the services, for a project that has no checkout."""

import shutil
from pathlib import Path

import components
import headpose
from headpose.errors import HeadposeError

HERE = Path(__file__).parent
FILES = ["infra", "pyproject.toml", "hatch_build.py", "uv.lock", "README.md", "LICENSE", ".dockerignore"]


def write_build_context(folder: Path) -> None:
    """Lay the installed release out as its checkout is, so that the same commands work there."""
    if folder.exists() and any(folder.iterdir()):
        raise HeadposeError(f"{folder} is not empty. Name a new folder.")
    source = HERE.parent if (HERE.parent / "infra" / "Dockerfile").exists() else HERE / "context"
    packages = {"src/headpose": Path(headpose.__path__[0]), "components": Path(components.__path__[0])}
    ignored = shutil.ignore_patterns("__pycache__", "context", ".env")
    for name, path in ({name: source / name for name in FILES} | packages | {"pipelines": HERE}).items():
        if path.is_dir():
            shutil.copytree(path, folder / name, ignore=ignored)
        else:
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / name)
    for script in folder.glob("infra/*.sh"):
        script.chmod(script.stat().st_mode | 0o111)
