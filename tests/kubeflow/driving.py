"""Drive `python -m pipelines`, git and DVC, and read a compiled pipeline."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import pandas as pd
import yaml
from support import ROOT, Outcome, Workspace

from pipelines.__main__ import main

IMAGE = "registry.example/headpose@sha256:" + "0" * 64


def pipelines(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
    return Outcome(status, out.getvalue(), err.getvalue())


def run_pipeline(root, env):
    command = [sys.executable, "-m", "pipelines", "run", "--project", root]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | env, capture_output=True, text=True)
    return Outcome(done.returncode, done.stdout, done.stderr)


def shell(folder, command, env=None):
    done = subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | (env or {}), capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def with_own_data(root, heads, count):
    """Make a project whose table, data/labels.csv, names images in the folder data/images."""
    (images := root / "data" / "images").mkdir(parents=True)
    table = pd.read_csv(heads).head(count)
    for name in table.image:
        shutil.copy(heads.parent / name, images)
    table.assign(image="images/" + table.image).to_csv(root / "data" / "labels.csv", index=False)
    return Workspace.create(root, root / "data" / "labels.csv")


@dataclass
class Compiled:
    text: str
    warnings: str

    @classmethod
    def of(cls, root, *options):
        path = root / "pipeline.yaml"
        outcome = pipelines(
            "compile", "--params", root / "params.yaml", "--out", path, "--image", IMAGE, *options
        )
        assert (outcome.status, outcome.out) == (0, f"{path}\n"), outcome.err
        return cls(path.read_text(), outcome.err)

    def __post_init__(self):
        self.spec, self.platform = yaml.load_all(self.text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        tasks = self.spec["components"]["comp-grid"]["dag"]["tasks"] | {
            "plan": self.spec["root"]["dag"]["tasks"]["plan"]
        }
        self.tasks = {task["taskInfo"]["name"]: task for task in tasks.values()}
        self.upstream = {
            title: {tasks[each]["taskInfo"]["name"] for each in task.get("dependentTasks", [])}
            for title, task in self.tasks.items()
        }

    def label(self, title):
        return self.spec["components"][self.tasks[title]["componentRef"]["name"]]["executorLabel"]

    def container(self, title):
        return self.spec["deploymentSpec"]["executors"][self.label(title)]["container"]

    def pod(self, title):
        return self.platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][self.label(title)]

    def constants(self, title):
        given = self.tasks[title]["inputs"]["parameters"]
        return {
            name: each["runtimeValue"]["constant"] for name, each in given.items() if "runtimeValue" in each
        }
