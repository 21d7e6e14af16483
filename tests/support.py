"""A project on disk, driven through the command line's own entry point."""

import ast
import contextlib
import io
import os
import shutil
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import pandas as pd
import requests
from mlflow import MlflowClient
from mlflow.store.model_registry import sqlalchemy_store as registry
from mlflow.store.tracking import sqlalchemy_store as tracking
from ruamel.yaml import YAML

from headpose.cli.main import main
from headpose.study.params import load_study
from headpose.study.project import Project

ROOT = Path(__file__).parent.parent
UV = shutil.which("uv") or ROOT / ".tools/bin/uv"

TINY_NETWORK = """
from torch import nn


def tiny(outputs, image_size):
    layers = []
    for inputs, channels in (3, 16), (16, 32), (32, 32):
        layers += [nn.Conv2d(inputs, channels, 3, 2, 1), nn.BatchNorm2d(channels), nn.ReLU()]
    return nn.Sequential(*layers, nn.Flatten(), nn.Dropout(0.1), nn.Linear(image_size**2 // 2, outputs))
"""
# Other weights from the same settings, as on another machine
UNSTEADY_LOSS = """
import os


def loss(predicted, true):
    return (predicted - true).abs().sum((1, 2)) ** (1 + 0.01 * int(os.environ.get("UNSTEADY", 0)))
"""
NAN_LOSS = """
def loss(predicted, true):
    return (predicted - true).abs().sum((1, 2)) * float("nan")
"""
TINY = ["backbone=networks.py:tiny", "image_size=32", "epochs=1", "batch_size=32", "color=0.3", "erase=0.1"]
TINY += ["self_framing=false", "crop_scale=1.15"]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def headpose(*arguments, cwd="."):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.dict(os.environ),
        contextlib.chdir(cwd),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


def succeed(*arguments, cwd="."):
    outcome = headpose(*arguments, cwd=cwd)
    assert outcome.status == 0, outcome.err
    return outcome


def fail(*arguments, cwd=".", status=1):
    outcome = headpose(*arguments, cwd=cwd)
    assert outcome.status == status, outcome.err
    return outcome.err


@contextlib.contextmanager
def serving(command, cwd, variables=None):
    """Run a server on a free loopback port, and yield its address once it is healthy."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | (variables or {})
    server = subprocess.Popen([*command, f"--port={port}"], cwd=cwd, env=environment, start_new_session=True)
    try:
        for _ in range(600):
            assert server.poll() is None, "the server stopped"
            with contextlib.suppress(requests.ConnectionError):
                if requests.get(f"http://127.0.0.1:{port}/health", timeout=120).ok:
                    break
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def uv(*arguments):
    subprocess.run(
        [UV, "--quiet", *arguments], check=True, env={"UV_SYSTEM_CERTS": "true"} | dict(os.environ)
    )


def delete_store(workspace):
    """Delete it as another process would, though this one holds connections to it."""
    for store in tracking.SqlAlchemyStore, registry.SqlAlchemyStore:
        for engine in store._engine_map.values():
            engine.dispose()
    workspace.project.store_file.unlink()
    shutil.rmtree(workspace.root / "mlruns")


def reword(package):
    """Reformat every module, drop its comments, and give it another docstring."""
    for path in package.rglob("*.py"):
        path.write_text(f'"""Reworded."""\n# A comment\n{ast.unparse(ast.parse(path.read_text()))}\n')


def read_heads(path):
    """Return a label table whose image paths work from anywhere."""
    table = pd.read_csv(path)
    return table.assign(image=[str(path.parent / name) for name in table.image])


@dataclass
class Workspace:
    root: Path

    @classmethod
    def create(cls, root, labels):
        changes = [f"--set={change}" for change in TINY]
        succeed("init", root, "--study", "own-data", "--data", f"mine={labels}", *changes)
        (root / "networks.py").write_text(TINY_NETWORK)
        return cls(root)

    def copy(self, root):
        shutil.copytree(self.root, root, ignore=shutil.ignore_patterns("mlflow.db", "mlruns"))
        return Workspace(root)

    @property
    def project(self):
        return Project(self.root)

    @property
    def study(self):
        return load_study(self.project.params)

    @property
    def mlflow(self):
        return MlflowClient(self.project.default_store, self.project.default_store)

    def edit(self, changes):
        params = YAML().load(self.project.params)
        for key, value in changes.items():
            *parents, last = key.split(".")
            section = params
            for parent in parents:
                section = section[parent]
            section[last] = value
        YAML().dump(params, self.project.params)

    def use_labels(self, table):
        table.to_csv(self.root / "labels.csv", index=False)
        self.edit({"datasets.mine.path": "labels.csv"})

    def stage(self, *arguments):
        return succeed("stage", *arguments, cwd=self.root)

    def failing_stage(self, *arguments):
        return fail("stage", *arguments, cwd=self.root)

    def prepare(self):
        self.stage("plan")
        for name in self.study.datasets:
            shutil.rmtree(self.project.prepared(name), ignore_errors=True)
            self.stage("prepare", name)

    def split(self):
        self.prepare()
        for name in self.study.datasets:
            self.stage("validate", name)
        for name in self.study.grid.protocols:
            self.stage("split", name)

    def train(self, *jobs):
        self.stage("plan")
        for name in self.study.grid.protocols:
            self.stage("split", name)
        for job in jobs:
            for stage in "train", "export", "evaluate":
                self.stage(stage, job)

    def publish(self):
        self.stage("plan")
        self.stage("report")
        return self.stage("publish").out

    def run(self):
        self.split()
        self.train(*(job.name for job in self.study.jobs))
        return self.publish()

    def planned(self):
        """Return the content of each piece of work's file in the plan."""
        self.stage("plan")
        files = (self.root / "work/plan").glob("*/*.json")
        return {f"{path.parent.name} {path.stem}": path.read_text() for path in files}

    def report(self, name="index.html"):
        return (self.project.reports / name).read_text()
