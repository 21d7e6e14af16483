import io
import json
import shutil

import numpy as np
import onnx
import pandas as pd
import pytest
import torch
from support import read_heads, succeed

from headpose import load, rotations
from headpose.card import CARD, GRAPH, Card
from headpose.config import Settings
from headpose.evaluation.scoring import Scorer
from headpose.files import read_json, write_json
from headpose.models.error_head import ErrorHead, error_loss
from headpose.models.network import PoseNetwork
from headpose.training.hardware import Hardware
from headpose.training.learner import Learner


def test_the_head_learns_the_mean_error_of_easy_and_of_hard_faces():
    torch.manual_seed(0)
    head, hard = ErrorHead(2), torch.arange(2000) % 2
    features, matrices = torch.eye(2)[hard], torch.eye(3).expand(2000, 3, 3)
    errors = torch.empty(2000).exponential_() * (3 + 17 * hard)
    optimizer = torch.optim.Adam(head.parameters(), 0.01)
    for _ in range(150):
        optimizer.zero_grad()
        error_loss(head(features, matrices), errors).mean().backward()
        optimizer.step()
    assert head(features, matrices)[:2].exp().tolist() == pytest.approx([3, 20], rel=0.1)


def test_the_head_leaves_the_papers_training_as_it_is():
    def trained(guess):
        torch.manual_seed(0)
        settings = Settings(backbone="lwposr", image_size=32, clip=0.01)
        network = PoseNetwork(settings)
        network.error_head.rescale(guess)
        learner = Learner(network, settings, Hardware(torch.device("cpu")))
        targets = torch.tensor(rotations.from_euler(20 * torch.randn(4, 3))).float()
        for _ in range(3):
            learner.step(torch.rand(4, 3, 32, 32), targets, 1)
        return network.backbone.state_dict()

    torch.testing.assert_close(trained(1), trained(0.01), rtol=0, atol=0)


def test_the_shipped_graph_is_calibrated_on_validation(finished, model):
    part = read_json(finished.project.manifest("mine", "train"))["validation"]["mine"]
    faces = Scorer(model).predict(finished.project.prepared("mine"), part)
    assert faces.expected_error.mean() == pytest.approx(faces.geodesic.mean(), rel=1e-3)
    assert faces.expected_error.std() > 0.5


def test_the_csv_the_api_and_the_report_give_it(finished, model, heads):
    faces = pd.read_csv(finished.project.evaluation("mine-small-0") / "predictions.csv")
    path = heads.parent / faces.name[0]
    row = pd.read_csv(io.StringIO(succeed("predict", model, path, "--main-face").out))
    answers = [row.expected_error[0], load(model)(path, cropped=True)[0].expected_error]
    assert answers == pytest.approx([faces.expected_error[0]] * 2, abs=0.05)
    surest = faces.nsmallest(-(-len(faces) // 5), "expected_error")
    cell = f"| small | {surest.expected_error.mean():.1f} / {surest.geodesic.mean():.1f} |"
    assert cell in finished.report("tables.md")


def test_a_model_of_format_1_gives_its_validation_error(workspace, model, heads):
    """Its graph ends at the matrices, and its card knows none of the later settings."""
    old = shutil.copytree(model, workspace.root / "old")
    onnx.utils.extract_model(model / GRAPH, old / GRAPH, ["faces"], ["matrices"])
    card = read_json(old / CARD) | {"format": 1}
    for key in "teacher", "auto_faces", "optimizer", "extra_ratio", "mirror_average":
        del card["job"]["settings"][key]
    write_json(old / CARD, card)
    image = read_heads(heads).image[0]
    before, now = (
        json.loads(succeed("predict", each, image, "--cropped", "--json").out) for each in (old, model)
    )
    assert before == now | {"expected_error": np.round(Card.load(old).validation_geodesic, 2)}
    workspace.edit({"variants.brief.init_from": "old", "variants.brief.teacher": "old"})
    workspace.train("mine-brief-0")
