"""The wheel, and the registered model, in environments that hold only what prediction needs."""

import base64
import json
import shutil
import subprocess
import tomllib
from importlib.metadata import version
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import requests
from support import ROOT, read_heads, serving, succeed, uv

from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES

LIGHT = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]["slim"]


def environment(folder, *requirements):
    uv("venv", "--python", shutil.which("python"), folder)
    uv("pip", "install", "--python", folder, *requirements)
    return folder / "bin"


@pytest.fixture(scope="module")
def face(heads):
    table = read_heads(heads).dropna()
    return table.iloc[table.yaw.abs().argmin()]


def test_the_wheel_predicts_without_torch_dvc_or_mlflow(model, face, tmp_path):
    programs = environment(tmp_path / "light", *(f"{name}=={version(name)}" for name in LIGHT))
    uv("build", "--wheel", "--out-dir", tmp_path, ROOT)
    uv("pip", "install", "--python", programs.parent, "--no-deps", *tmp_path.glob("*.whl"))
    for each in model, "builtin":
        command = [programs / "headpose", "predict", each, face.image]
        light = subprocess.check_output(command, cwd=tmp_path, text=True)
        assert light == succeed("predict", each, face.image).out and len(light.splitlines()) == 2
    installed = next(tmp_path.glob("light/lib/*/site-packages"))
    assert not any((installed / name).exists() for name in ("torch", "dvc", "mlflow", "pandas"))
    source = [
        path.relative_to(ROOT / "src")
        for path in ROOT.glob("src/headpose/**/*")
        if "__pycache__" not in path.parts
    ]
    assert [path for path in source if not (installed / path).exists()] == []


@pytest.mark.cluster
def test_the_champion_is_served_from_its_own_requirements(finished, model, face, tmp_path):
    store = finished.project.default_store
    mlflow.set_tracking_uri(store)
    folder = mlflow.artifacts.download_artifacts(
        "models:/headpose-mine@champion", dst_path=tmp_path / "model"
    )
    programs = environment(tmp_path / "clean", "-r", f"{folder}/requirements.txt")
    command = [
        programs / "mlflow",
        "models",
        "serve",
        "-m",
        "models:/headpose-mine@champion",
        "--env-manager=local",
    ]
    image = base64.b64encode(Path(face.image).read_bytes()).decode()
    variables = {"PATH": f"{programs}:/usr/bin:/bin", "MLFLOW_TRACKING_URI": store, "PYTHONPATH": ""}
    with serving(command, tmp_path, variables) as address:

        def post(**record):
            return requests.post(f"{address}/invocations", json={"dataframe_records": [record]}, timeout=30)

        found, boxed, broken = (
            post(image=image),
            post(image=image, **face[BOX].astype(float)),
            post(image="AAAA"),
        )

    pd.DataFrame([face]).to_csv(tmp_path / "boxes.csv")
    for response, options in (found, []), (boxed, ["--boxes", tmp_path / "boxes.csv"]):
        (served,), own = (
            response.json()["predictions"],
            json.loads(succeed("predict", model, face.image, "--json", *options).out),
        )
        names = [*BOX, *AXES, "expected_error"]
        assert [served[name] for name in names] == pytest.approx([own[name] for name in names], abs=0.05)
    assert broken.status_code == 400 and "not an image" in broken.text
