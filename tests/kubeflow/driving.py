"""Drive `python -m pipelines`, git and DVC, and read a compiled pipeline."""

import contextlib
import io
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from graphlib import TopologicalSorter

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
        self.tasks, self.upstream, self.names = {}, {}, {}
        self.flatten(self.spec["root"], set(), "")

    def flatten(self, component, before, job):
        """Note each container task by its title, with all that it waits for. Return their titles."""
        tasks, inside = component["dag"]["tasks"], {}
        waits = {key: task.get("dependentTasks", []) for key, task in tasks.items()}
        for key in TopologicalSorter(waits).static_order():
            task, called = tasks[key], self.spec["components"][tasks[key]["componentRef"]["name"]]
            upstream = {title for each in waits[key] for title in inside[each]} or before
            name = task["inputs"]["parameters"].get("name", {}).get("runtimeValue", {}).get("constant", job)
            if "dag" in called:
                inside[key] = self.flatten(called, upstream, name)
            else:
                title = f"{task['taskInfo']['name']} {job}".strip()
                self.tasks[title], self.upstream[title], self.names[title], inside[key] = (
                    task,
                    upstream,
                    name,
                    {title},
                )
        return set().union(*inside.values())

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
