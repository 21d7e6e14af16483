import io

import pandas as pd
import pytest
import torch
from support import succeed

from headpose import load
from headpose.evaluation.scoring import Scorer
from headpose.geometry import rotations
from headpose.models.error_head import ErrorHead, error_loss
from headpose.models.network import PoseNetwork
from headpose.storage.files import read_json
from headpose.study.settings import Settings
from headpose.training.batch import Batch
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
            learner.step(Batch(torch.rand(4, 3, 32, 32), targets), 1)
        return network.backbone.state_dict()

    torch.testing.assert_close(trained(1), trained(0.01), rtol=0, atol=0)


def test_the_shipped_graph_is_calibrated_on_validation(finished, model):
    part = read_json(finished.project.manifest("mine", "train"))["validation"]["mine"]
    faces = Scorer(model).predict(finished.project.prepared("mine"), part)
    assert faces.expected_error.mean() == pytest.approx(faces.geodesic.mean(), rel=0.05)  # dark ones are lit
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
