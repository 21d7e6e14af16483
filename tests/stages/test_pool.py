"""The pool's parts: its shares of the machine, its view, and what it may import."""

import io
import json
import os
import subprocess
import sys

import pytest

from headpose.stages import shares
from headpose.stages.view import View, duration
from headpose.stages.worker import Relay

NVIDIA_SMI = """#!/bin/sh
echo 'GPU 0: NVIDIA A100 (UUID: GPU-aa)
  MIG 3g.20gb     Device  0: (UUID: MIG-a0)
  MIG 3g.20gb     Device  1: (UUID: MIG-a1)
GPU 1: NVIDIA L4 (UUID: GPU-bb)'
"""


def test_the_pool_loads_neither_dvc_nor_mlflow_nor_torch():
    script = "import sys, headpose.stages.pool, headpose.stages.worker; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"dvc", "mlflow", "torch"} & {*loaded}


@pytest.mark.parametrize(
    ("visible", "cards"),
    [(None, ["MIG-a0", "MIG-a1", "GPU-bb", "MIG-a0"]), ("5, 2", ["5", "2", "5", "2"]), ("", [None] * 4)],
)
def test_jobs_take_the_gpus_in_turn_and_share_the_cores(tmp_path, monkeypatch, visible, cards):
    (tmp_path / "nvidia-smi").write_text(NVIDIA_SMI)
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setattr(shares, "installed_gpus", shares.installed_gpus.__wrapped__)
    monkeypatch.setattr(shares, "cores", lambda: 14)
    os.environ.clear()
    os.environ |= {"PATH": str(tmp_path)} | ({} if visible is None else {"CUDA_VISIBLE_DEVICES": visible})
    assert [each.get("CUDA_VISIBLE_DEVICES") for each in shares.shares(4)] == cards
    assert {each["OMP_NUM_THREADS"] for each in shares.shares(4)} == {"3"}
    assert shares.shares(1) == [{}]


def test_a_worker_tells_bars_from_lines():
    relay = Relay(pipe := io.BytesIO())
    for text in "half a ", "line\n", "\r 10%", "\r 20%  ", "\n", "\x1b[Aanother\n":
        relay.write(text)
    assert [*map(json.loads, pipe.getvalue().splitlines())] == [
        ["message", "half a line"],
        ["progress", "10%"],
        ["progress", "20%"],
        ["message", "another"],
    ]


def test_a_log_gets_only_the_lines_that_stay(capsys):
    view = View()
    view.running["train a"] = "train a: 10%"
    view.refresh()
    view.say("b is done")
    view.clear()
    assert capsys.readouterr().err == "b is done\n"


def test_a_terminal_has_its_passing_lines_cut_to_size_and_erased(capsys):
    os.environ |= {"COLUMNS": "12", "LINES": "24"}
    view = View()
    view.live, view.running = True, {"a": "a: 10%", "b": "b: a long line"}
    view.say("c is done")
    view.clear()
    assert capsys.readouterr().err == "c is done\n  a: 10%\n  b: a lon…\n\r\x1b[2A\x1b[J"


def test_a_duration_has_the_unit_that_suits_it():
    assert [*map(duration, [4.4, 100, 3000, 9000, 6 * 86_400])] == [
        "4 s",
        "1.7 min",
        "50 min",
        "2.5 h",
        "6.0 days",
    ]
