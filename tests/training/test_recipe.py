"""The ingredients of `small` and `best`."""

import copy
import re

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import read_heads

from headpose.datasets import lineage, shards
from headpose.datasets.parts import kept
from headpose.datasets.sightings import FaceReader, rotations_of
from headpose.evaluation.model_labels import distilled_labels
from headpose.geometry import rotations
from headpose.inference.card import WEIGHTS, Card
from headpose.inference.graph import PoseGraph
from headpose.models.network import PoseNetwork
from headpose.models.onnx_export import write_onnx
from headpose.study.compose import compose
from headpose.study.params import parse_study
from headpose.study.project import Project
from headpose.study.settings import Settings
from headpose.training.batch import Batch
from headpose.training.hardware import Hardware
from headpose.training.learner import Learner
from headpose.training.optimizers import orthogonalize
from headpose.training.schedule import Schedule

JOB = "mine-brief-0"
BEST = parse_study(compose("best"), "params.yaml").variants


@given(own=st.integers(2, 40), extra=st.integers(0, 200), ratio=st.none() | st.floats(0.1, 5))
def test_an_epoch_shows_every_own_face_and_the_extra_ones_take_turns(own, extra, ratio):
    schedule = Schedule(Settings(extra_ratio=ratio), own, extra)
    epochs = [schedule.order(seed=3, epoch=epoch) for epoch in range(7)]
    assert all(len(set(order)) == len(order) == schedule.faces for order in epochs)
    shown = np.bincount(np.concatenate(epochs), minlength=own + extra)
    assert (shown[:own] == 7).all()
    assert extra == 0 or np.ptp(shown[own:]) <= 1
    assert schedule.faces - own == extra if ratio is None else schedule.faces - own < ratio * own + 1


@pytest.mark.parametrize("variant", BEST)
def test_the_schedules_suit_a_sample_and_all_of_300w_lp(variant):
    sample, whole = (Schedule(BEST[variant], own, extra=30_000) for own in (2000, 122_450))
    assert sample.epochs * sample.faces == pytest.approx(BEST[variant].auto_faces, rel=0.1)
    assert (whole.epochs, whole.faces) == (6, 152_450)


def test_few_faces_shorten_and_soften_a_fine_tuning():
    settings = Settings(epochs="auto", auto_faces=160_000, enough_faces=8000)
    few, enough, more = (Schedule(settings, own) for own in (2000, 8000, 16_000))
    assert [each.epochs * each.faces for each in (few, enough, more)] == [80_000, 160_000, 160_000]
    assert [each.factor(0) for each in (few, enough, more)] == [0.5, 1, 1]


@pytest.mark.parametrize("shape", [(16, 200), (200, 16)])
def test_muon_evens_out_the_singular_values_and_keeps_the_directions(shape):
    torch.manual_seed(0)
    u, _, vt = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    inner = u.T @ orthogonalize(u @ torch.logspace(-1.5, 0, 16).diag() @ vt) @ vt.T
    assert torch.allclose(inner, inner.diag().diag(), atol=1e-3)
    assert ((inner.diag() > 0.6) & (inner.diag() < 1.25)).all()


def test_muon_learns_and_resumes_exactly():
    torch.manual_seed(0)
    settings = BEST["small"].model_copy(update={"weights": "random", "image_size": 32})
    first, second = (
        Learner(PoseNetwork(settings), settings, Hardware(torch.device("cpu"))) for _ in range(2)
    )
    batch = Batch(
        torch.rand(8, 3, 32, 32), torch.tensor(rotations.from_euler(40 * torch.randn(8, 3))).float()
    )
    losses = [first.step(batch, 0.1).item() for _ in range(10)]
    assert losses[-1] < losses[0] / 2
    assert len(first.optimizers[1].state) > 20
    second.restore(copy.deepcopy(first.state()))
    for learner in first, second:
        learner.step(batch, 0.1)
    torch.testing.assert_close(first.network.state_dict(), second.network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("averaged", [True, False])
def test_with_the_mirror_average_a_mirrored_face_gets_the_mirrored_pose(averaged, tmp_path):
    torch.manual_seed(0)
    network = PoseNetwork(Settings(backbone="lwposr", image_size=32, mirror_average=averaged))
    for parameter in network.backbone.get_classifier().parameters():
        torch.nn.init.normal_(parameter, std=0.1)
    faces = np.random.default_rng(0).integers(0, 256, (3, 32, 32, 3), np.uint8)
    write_onnx(network, faces, tmp_path / "model.onnx")
    graph = PoseGraph(tmp_path / "model.onnx")
    plain, mirrored = (
        rotations.to_euler(graph(each).rotations) for each in (faces, faces[:, :, ::-1].copy())
    )
    assert np.allclose(plain * [-1, 1, -1], mirrored, atol=0.01) == averaged


def test_a_teacher_moves_each_label_halfway_to_its_answer(finished, model):
    prepared = finished.project.prepared("mine")
    labels = kept(shards.read_labels(prepared))[5:60:3]
    true, answers = shards.matrices(labels), rotations_of(FaceReader(model).estimate(prepared, labels))
    blend = distilled_labels(model, prepared, labels)
    for end in true, answers:
        assert np.allclose(rotations.geodesic(blend, end), rotations.geodesic(true, answers) / 2)


def people_of(model):
    return {person for source in lineage.read_lineage(model, Project(model)) for person in source.people}


def test_a_student_is_marked_and_inherits_its_teachers_people(workspace, model):
    """The student's own faces are of other people, so it can know the teacher's only through the teacher."""
    student = workspace.project.model(JOB)
    workspace.edit({"datasets.mine": {"render": {"count": 60, "seed": 1}}, "grid.variants": ["brief"]})
    workspace.split()
    workspace.train(JOB)
    alone, own_people = (student / WEIGHTS).read_bytes(), people_of(student)
    assert not own_people & people_of(model)
    workspace.edit({"variants.brief.teacher": str(model)})
    workspace.train(JOB)
    workspace.stage("report")
    assert (student / WEIGHTS).read_bytes() != alone
    assert f"{Card.load(model).fingerprint} as its teacher" in Card.load(student).starting_weights["source"]
    assert people_of(student) == own_people | people_of(model)
    assert "brief†" in workspace.report()


@pytest.mark.parametrize("key", ["init_from", "teacher"])
def test_a_test_person_known_to_an_earlier_model_stops_the_run(key, workspace, model, heads):
    table = read_heads(heads).dropna()[:200]
    workspace.use_labels(table.assign(split=["test"] * 40 + ["train"] * 160))
    workspace.edit({f"variants.brief.{key}": str(model), "datasets.mine.check_geometry": False})
    workspace.prepare()
    assert "`init_from` or `teacher` was trained on" in workspace.failing_stage("split", "mine")


def test_a_missing_teacher_stops_the_plan(workspace):
    workspace.edit({"variants.brief.teacher": "nowhere"})
    assert re.search(
        "variants.brief.teacher: .*nowhere is not a model folder", workspace.failing_stage("plan")
    )
