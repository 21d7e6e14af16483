import copy
import functools
import itertools
import json
import math
import shutil
import socket

import numpy as np
import pandas as pd
import pytest
import torch

from headpose.geometry import rotations
from headpose.inference.card import WEIGHTS, Card
from headpose.models.network import PoseNetwork
from headpose.study.settings import Settings
from headpose.training import hardware
from headpose.training.batch import Batch
from headpose.training.convolutions import Rerouted
from headpose.training.learner import Learner
from headpose.training.schedule import Schedule

JOB = "mine-brief-0"


@pytest.mark.parametrize(
    ("kernel", "stride", "groups", "size"),
    [(1, 1, 1, (6, 5)), (5, 1, 8, (4, 3)), (5, 2, 8, (7, 7)), (3, 1, 8, (2, 2))],
)
def test_rerouted_convolutions_give_the_same_values_and_gradients(kernel, stride, groups, size):
    layer = torch.nn.Conv2d(8, 8, kernel, stride, kernel // 2, groups=groups, bias=kernel == 1)
    maps = torch.randn(3, 8, *size).contiguous(memory_format=torch.channels_last).requires_grad_()
    with Rerouted():
        rerouted = layer(maps)
    assert "Convolution" not in rerouted.grad_fn.name()
    ours, plain = (
        [out, *torch.autograd.grad(out.sin().sum(), [maps, layer.weight])] for out in (rerouted, layer(maps))
    )
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-4)


def lwposr(half=None, compile=False, **settings):
    torch.manual_seed(0)
    settings = Settings(**{"backbone": "lwposr", "image_size": 32, "optimizer": "muon", "clip": 1} | settings)
    return Learner(PoseNetwork(settings), settings, hardware.Hardware(torch.device("cpu"), half, compile))


BATCH = Batch(
    torch.rand(16, 3, 32, 32),
    torch.tensor(rotations.from_euler(np.linspace(-40, 40, 48).reshape(16, 3))).float(),
)


def weights_of(learner):
    return torch.cat([each.detach().flatten() for each in learner.network.parameters()])


@pytest.mark.parametrize("halves", list(itertools.permutations([None, torch.bfloat16, torch.float16], 2)))
def test_a_checkpoint_resumes_in_another_precision_and_layout(halves, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(hardware.Hardware, "layout", lambda *_: torch.contiguous_format)
        first = lwposr(halves[0], backbone="test_resnet", weights="random")
    first.scaler.load_state_dict(first.scaler.state_dict() | {"scale": 8.0})
    first.step(BATCH, 1)
    monkeypatch.setattr(hardware.Hardware, "layout", lambda *_: torch.channels_last)
    second = lwposr(halves[1], backbone="test_resnet", weights="random")
    second.restore(copy.deepcopy(first.state()))
    assert any(not weight.is_contiguous() for weight in second.optimizers[0].state)
    for ours, theirs in zip(second.optimizers, first.optimizers, strict=True):
        torch.testing.assert_close(ours.state_dict()["state"], theirs.state_dict()["state"])
        strides = [
            (value.stride(), weight.stride())
            for weight, state in ours.state.items()
            for value in state.values()
            if value.ndim
        ]
        assert strides and all(moment == weight for moment, weight in strides)


@pytest.mark.parametrize("backbone", ["lwposr", "test_resnet"])
def test_the_last_layer_runs_in_float32_and_the_error_head_reads_its_inputs(backbone):
    learner = lwposr(torch.bfloat16, backbone=backbone, weights="random")
    with learner.hardware.autocast():
        outputs, features = learner.network.read(BATCH[0])
    assert outputs.dtype == torch.float32 and (outputs != outputs.bfloat16()).float().mean() > 0.9
    assert features.shape[1] > 9


def test_an_overflow_in_one_optimisers_weights_skips_the_step_of_both():
    learner = lwposr(torch.float16)
    learner.scaler.load_state_dict(learner.scaler.state_dict() | {"scale": 8.0})
    before, adams = weights_of(learner), learner.optimizers[0].param_groups[-1]["params"][0]
    with adams.register_hook(lambda gradient: gradient + math.inf):
        learner.step(BATCH, 1)
    assert weights_of(learner).equal(before) and learner.scaler.get_scale() == 4
    learner.step(BATCH, 1)
    assert weights_of(learner).isfinite().all() and not weights_of(learner).equal(before)


def test_out_of_memory_halves_the_part_and_goes_on():
    def small_card(module, inputs):
        if len(inputs[0]) > 4:
            raise torch.OutOfMemoryError

    learner, expected = lwposr(), lwposr()
    learner.network.register_forward_pre_hook(small_card)
    expected.faces_at_once = 4
    for each in learner, expected:
        each.step(BATCH, 1)
    assert learner.faces_at_once == 4 and weights_of(learner).equal(weights_of(expected))


def test_where_compilation_fails_training_goes_on_eagerly_and_says_so(monkeypatch):
    def no_headers(graph, inputs):
        raise RuntimeError("Python.h: No such file or directory")

    monkeypatch.setattr(torch, "compile", functools.partial(torch.compile, backend=no_headers))
    monkeypatch.setattr("headpose.training.learner.log.warning", (said := []).append)
    learner, eager = (
        lwposr(compile=each, backbone="test_resnet", weights="random") for each in (True, False)
    )
    for each in learner, eager:
        each.step(BATCH, 1)
    assert "goes on eagerly" in said[0] and weights_of(learner).equal(weights_of(eager))


def test_threads_follow_the_cpu_quota(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # which joblib reads beside the container's quota
    torch.set_num_threads(2)
    hardware.set_up("cpu", compile=False)
    assert torch.get_num_threads() == 1


def test_the_papers_optimiser_and_schedule():
    settings = Settings(weights="random")
    learner = Learner(PoseNetwork(settings), settings, hardware.Hardware(torch.device("cpu")))
    sizes = {
        group["peak_lr"]: sum(each.numel() for each in group["params"])
        for group in learner.optimizers[0].param_groups[1:]
    }
    assert sizes == {1e-5: 20_177_488, 1e-4: 1280 * 9 + 9}
    schedule = Schedule(settings, own=6400)
    assert [schedule.factor(step) for step in (0, 999, 1000, 2999)] == [1, 1, 0.5, 0.25]


def test_the_model_learns_and_keeps_its_best_epoch(finished, model):
    history, card = pd.read_csv(finished.project.history("mine-small-0")), Card.load(model)
    assert card.validation_geodesic == pytest.approx(history.val_geodesic.min())
    assert card.validation_geodesic < history.val_geodesic[0] / 2


def test_a_seed_fixes_the_weights(workspace):
    def weights(job):
        return (workspace.project.model(job) / WEIGHTS).read_bytes()

    before = weights(JOB)
    workspace.edit({"grid.seeds": [0, 1]})
    workspace.train(JOB, "mine-brief-1")
    assert before == weights(JOB) != weights("mine-brief-1")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_an_error(workspace):
    workspace.edit({"defaults.device": "cuda"})
    assert "no such GPU" in workspace.failing_stage("plan")


def test_fine_tuning_starts_from_the_model_and_reports_it(workspace, model):
    workspace.edit({"variants.brief.init_from": str(model)})
    plain = Card.load(workspace.project.model(JOB)).validation_geodesic
    workspace.train(JOB)
    workspace.stage("report")
    assert Card.load(workspace.project.model(JOB)).validation_geodesic < 0.7 * plain
    scores = {
        job: json.loads((workspace.project.evaluation(job) / "scores.json").read_text())
        for job in (JOB, "mine-small-0")
    }
    assert scores[JOB]["starting_scores"] == scores["mine-small-0"]["scores"]
    assert "brief: its starting model" in workspace.report()


@pytest.mark.parametrize(
    ("key", "value", "theirs"), [("representation", "sixd", "svd9"), ("image_size", 40, 32)]
)
def test_fine_tuning_another_network_says_what_to_set(key, value, theirs, workspace, model):
    workspace.edit({"variants.brief.init_from": str(model), f"variants.brief.{key}": value})
    assert f"Set {key}: {theirs}" in workspace.failing_stage("plan")


def test_extra_data_is_trained_on_and_marked(workspace):
    workspace.edit(
        {"datasets.more": {"render": {"count": 24, "seed": 1}}, "variants.brief.extra_data": ["more"]}
    )
    workspace.split()
    workspace.train(JOB)
    workspace.stage("report")
    assert Card.load(workspace.project.model(JOB)).data["more"]["faces"] == 20
    assert "brief†" in workspace.report()


def test_an_s3_outage_fails_the_job_plainly_and_the_next_run_is_right(workspace, monkeypatch):
    weights = workspace.project.weights(JOB) / WEIGHTS
    before = weights.read_bytes()
    shutil.rmtree(weights.parent)
    with socket.socket() as closed, monkeypatch.context() as patch:
        closed.bind(("127.0.0.1", 0))  # ours, and not listening
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        patch.setenv("HEADPOSE_CHECKPOINTS", "s3://bucket/checkpoints")
        patch.setenv("AWS_MAX_ATTEMPTS", "1")
        patch.setattr("s3fs.S3FileSystem.retries", 1)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for key in "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY":
            patch.setenv(key, "dummy")
        said = workspace.failing_stage("train", JOB)
    assert f"Job {JOB} failed: s3://bucket" in said and "Traceback" not in said and not weights.exists()
    workspace.train(JOB)
    assert weights.read_bytes() == before
