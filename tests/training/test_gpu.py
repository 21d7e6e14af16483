"""Training on each kind of device. With `pytest --noconftest`, this file needs neither DVC nor MLflow."""

import copy
from functools import partial

import numpy as np
import pytest
import roma
import torch

from headpose.datasets.decoded import DecodedFaces
from headpose.geometry import rotations
from headpose.geometry.face import LANDMARKS
from headpose.models.geometry import project_without_waiting
from headpose.models.network import PoseNetwork
from headpose.study.settings import Settings
from headpose.training import hardware
from headpose.training.augmentation import augment
from headpose.training.batch import Batch
from headpose.training.learner import Learner
from headpose.training.loader import FaceLoader
from headpose.training.replay import WARM_UP

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
OURS = Settings(
    backbone="test_resnet",
    weights="random",
    image_size=32,
    self_framing=True,
    optimizer="muon",
    backbone_lr=1e-3,
    clip=1,
    **dict.fromkeys(["turn", "color", "blur", "erase"], 0.5),
)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("noise", [0, 0.01, 0.3, 30])
def test_the_projection_without_an_svd_has_its_values_and_gradients(device, noise):
    torch.manual_seed(0)
    matrices = (roma.random_rotmat(500) + noise * torch.randn(500, 3, 3)).requires_grad_()
    weights = torch.randn(500, 3, 3)
    ours, exact = (
        project_without_waiting(matrices.to(device)).cpu(),
        roma.special_procrustes(matrices.double()),
    )
    torch.testing.assert_close(ours, exact.float(), atol=1e-3, rtol=0)
    found, expected = (torch.autograd.grad((each * weights).sum(), matrices)[0] for each in (ours, exact))
    assert ((found - expected).norm(dim=(1, 2)) < 0.01 * expected.norm(dim=(1, 2))).all()


def test_the_projection_of_a_degenerate_matrix_is_a_rotation():
    matrices = torch.stack([torch.zeros(3, 3), torch.ones(3, 3), -torch.eye(3)]).requires_grad_()
    assert roma.is_rotation_matrix(projected := project_without_waiting(matrices), 1e-5)
    assert torch.autograd.grad(projected[:, 0, 1].sum(), matrices)[0].isfinite().all()


@pytest.mark.parametrize("device", DEVICES)
def test_augmentation_moves_the_image_and_the_label_together(device):
    """Red marks the tip of the nose axis and green that of the down axis. Mirroring keeps both."""
    settings = Settings(image_size=96, turn=180, zoom=0.2, shift=0)
    size, label = settings.training_crop.size, rotations.from_euler([50, 30, 20])
    rows, columns = np.mgrid[:size, :size] + 0.5 - size / 2
    spots = [
        np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 8)
        for x, y in 30 * label[:2, [2, 1, 0]].T * [[-1], [1], [1]]
    ]
    pixels = torch.tensor(255 * np.stack(spots, -1)).byte().expand(32, -1, -1, -1).to(device)
    torch.manual_seed(0)
    images, labels, *_ = augment(
        Batch(pixels, torch.tensor(label).float().expand(32, 3, 3).to(device)), settings
    )
    images, labels = images.cpu(), labels.cpu()
    steps = torch.arange(96) - 47.5
    seen = torch.stack([images.sum(2) @ steps, images.sum(3) @ steps], -1)
    unit = torch.nn.functional.normalize
    assert torch.allclose(unit(seen[:, 0], dim=1), unit(-labels[:, :2, 2], dim=1), atol=0.02)
    assert torch.allclose(unit(seen[:, 1], dim=1), unit(labels[:, :2, 1], dim=1), atol=0.02)
    mirrored = (seen[:, 2] * labels[:, :2, 0]).sum(1) < 0  # the ears change places
    assert 8 <= mirrored.sum() <= 24
    assert torch.allclose(torch.det(labels), torch.ones(32))


@pytest.mark.parametrize("device", DEVICES)
def test_batches_pair_each_face_with_its_label_across_files(device, tmp_path):
    parts = []
    for start, count in (0, 5), (5, 7):
        values = np.arange(start, start + count)
        values.astype(np.uint8).repeat(4 * 4 * 3).tofile(path := tmp_path / str(start))
        parts.append(DecodedFaces(path, 4, values[:, None, None] * np.ones((3, 3))))
    order = torch.randperm(12)
    batches = [batch[:2] for batch in FaceLoader(parts, torch.device(device)).batches(order, 5)]
    pixels, labels = map(torch.cat, zip(*batches, strict=True))
    assert pixels[:, 3, 3, 2].tolist() == labels[:, 0, 0].tolist() == order.tolist()


@pytest.mark.parametrize("device", DEVICES)
def test_the_tuned_step_fits_a_batch(device):
    torch.manual_seed(0)
    settings = Settings(backbone="lwposr", image_size=32, backbone_lr=2e-3, head_lr=2e-3, clip=1)
    learner = Learner(PoseNetwork(settings), settings, hardware.set_up(device, compile=True))
    learner.faces_at_once = 4
    images = torch.rand(8, 3, 32, 32, device=device)
    targets = torch.tensor(
        rotations.from_euler(np.linspace(-30, 30, 24).reshape(8, 3)), device=device
    ).float()
    losses = [learner.step(Batch(images, targets), 1).item() for _ in range(20)]
    assert losses[-1] < losses[0] / 2


def random_batch(seed):
    torch.manual_seed(seed)
    size = OURS.training_crop.size
    pixels = torch.randint(256, (16, size, size, 3)).byte()
    return Batch(pixels, roma.random_rotmat(16), torch.rand(16, LANDMARKS, 2) - 0.5).map(torch.Tensor.cuda)


@needs_gpu
def test_replayed_augmentation_follows_the_seed():
    eager = partial(augment, settings=OURS, empty=random_batch(9).images)
    replayed = hardware.set_up("cuda", compile=False).replayed(eager)
    for seed in range(WARM_UP + 3):
        torch.testing.assert_close(replayed(random_batch(seed)), eager(random_batch(seed)))
    assert replayed.graph


@needs_gpu
def test_replayed_steps_learn_what_eager_ones_do_and_resume_on_a_cpu():
    machine = hardware.Hardware(torch.device("cuda"))
    replayed, eager = (Learner(PoseNetwork(OURS), OURS, machine) for _ in range(2))
    eager.replay = eager.learn
    for step, factor in enumerate([1] * WARM_UP + [0.3, 0, 2]):
        batch = augment(random_batch(step), OURS, random_batch(9).images)
        eager.restore(copy.deepcopy(replayed.state()))
        torch.testing.assert_close(replayed.step(batch, factor), eager.step(batch, factor), atol=1e-3, rtol=0)
        torch.testing.assert_close(
            replayed.network.state_dict(), eager.network.state_dict(), atol=1e-4, rtol=0
        )
    assert replayed.replay.graph
    on_cpu = Learner(PoseNetwork(OURS), OURS, hardware.Hardware(torch.device("cpu")))
    on_cpu.restore(replayed.state())
    assert on_cpu.step(batch.map(torch.Tensor.cpu), 1).isfinite()


@needs_gpu
def test_a_loss_that_waits_for_the_gpu_is_not_recorded():
    learner = Learner(PoseNetwork(OURS), OURS, hardware.set_up("cuda", compile=False))
    learner.loss = lambda predicted, true: (predicted - true).abs().sum((1, 2)) / true.abs().max().item()
    batch = augment(random_batch(0), OURS, random_batch(9).images)
    losses = [learner.step(batch, 1).item() for _ in range(WARM_UP + 3)]
    assert learner.replay.graph is None and losses[-1] < losses[0]
