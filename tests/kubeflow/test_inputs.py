"""One compiled pipeline, started again and again with other inputs, from a wheel outside the checkout."""

import os
import re
import sys

import pandas as pd
import pytest
from driving import shell, with_own_data
from support import ROOT, uv

pytestmark = pytest.mark.cluster


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The PATH of an environment that holds the wheel, the locked libraries, and nothing for development."""
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    uv(
        "export",
        "--project",
        ROOT,
        "--frozen",
        "--no-dev",
        "--no-emit-project",
        "--no-hashes",
        "-o",
        folder / "locked.txt",
    )
    uv("venv", "--python", sys._base_executable, folder / "env")
    uv(
        "pip",
        "install",
        "--python",
        folder / "env",
        "--constraints",
        folder / "locked.txt",
        *folder.glob("*.whl"),
    )
    return {"PATH": f"{folder}/env/bin{os.pathsep}{os.environ['PATH']}", "PYTHONDONTWRITEBYTECODE": ""}


def test_the_wheel_writes_the_dockerfile_and_all_that_it_builds_from(installed, tmp_path):
    shell(tmp_path, "python -m pipelines infra deploy", installed)
    tracked = shell(
        ROOT, "git ls-files --cached --others --exclude-standard infra src pipelines components"
    ).split()
    for name in [*tracked, "pyproject.toml", "uv.lock", "README.md", ".dockerignore"]:
        assert (tmp_path / "deploy" / name).read_bytes() == (ROOT / name).read_bytes()
    shell(tmp_path / "deploy", "infra/new-secrets.sh infra/.env")


def test_two_data_versions_train_twice_and_leave_the_better_champion(installed, tmp_path, heads):
    study = with_own_data(tmp_path / "study", heads, 400)
    study.edit({"defaults.epochs": 8})
    table = pd.read_csv(path := study.root / "data/labels.csv", dtype=str)

    def call(command):
        return shell(study.root, command, installed)

    def publish(rows):
        table[:rows].to_csv(path, index=False)
        return call(
            "dvc add -q data/labels.csv data/images && dvc push -q && python -m pipelines publish-data"
        ).strip()

    def run(version):
        said = call(f"python -m pipelines run --pipeline pipeline.yaml --data-version {version}")
        return said, re.findall(r"train (\S+): done", said)

    call(f"dvc remote add -d data {tmp_path}/remote")
    first = publish(60)
    call("python -m pipelines compile")
    second = publish(400)
    assert first != second
    said, trained = run(first)
    assert trained == ["mine-small-0"] and "version 1 (mine-small-0) is the champion" in said
    said, trained = run("latest")
    assert trained == ["mine-small-0"] and "version 2 (mine-small-0) is the new champion" in said
    said, trained = run(second)
    assert trained == [] and "version 2 (mine-small-0) is the champion" in said

    results = study.report("results.csv")
    link = max(study.root.glob(".cache/kubeflow/artifacts/*/*/mlflow")).read_text()
    (parent,) = study.mlflow.search_runs(["1"], "attributes.run_name = 'headpose study'")
    assert f"/#/experiments/1/runs/{parent.info.run_id})" in link
    assert "version 2 (mine-small-0) is the champion" in call("dvc repro")  # the same bytes, on a laptop
    assert study.report("results.csv") == results
