"""The outputs by which a network frames itself, and the labels that teach them."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from headpose.geometry import rotations
from headpose.geometry.crop import Crop, Window, bounds
from headpose.geometry.face import LANDMARKS, MEAN_FACE, mean_landmarks
from headpose.inference.graph import PoseGraph
from headpose.models.frame_head import sides_swapped
from headpose.models.network import PoseNetwork
from headpose.models.onnx_export import write_onnx
from headpose.study.settings import Settings
from headpose.training.augmentation import EMPTY_EVERY, move, with_empty
from headpose.training.batch import Batch
from headpose.training.hardware import Hardware
from headpose.training.learner import Learner

FRAMING = Settings(backbone="lwposr", image_size=32, self_framing=True, backbone_lr=2e-3, head_lr=2e-3)
NOSE, CHIN = LANDMARKS - 3, LANDMARKS - 1


def spots(points, size):
    """Return an image with a spot in each channel, at points in pixels."""
    rows, columns = np.mgrid[:size, :size] + 0.5
    channels = [np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 8) for x, y in points]
    return (255 * np.stack(channels, -1)).astype(np.uint8)


def spot_places(images):
    """Return the centre of each channel's spot, from −1 to 1. Shape: (..., 3, size, size) → (..., 3, 2)."""
    steps = (2 * np.arange(images.shape[-1]) + 1) / images.shape[-1] - 1
    weights = images / images.sum(axis=(-2, -1), keepdims=True)
    return np.stack([weights.sum(-2) @ steps, weights.sum(-1) @ steps], -1)


@given(turn=st.floats(-np.pi, np.pi), size=st.floats(50, 110), lift=st.floats(-0.1, 0.1))
def test_a_turned_window_cuts_the_pixels_that_its_points_name(turn, size, lift):
    points = np.array([[90.0, 104], [112, 95], [101, 88]])
    crop, window = Crop(48, 1.3, lift), Window(100, 98, size, turn)
    seen = spot_places(crop.cut(spots(points, 200), window).transpose(2, 0, 1).astype(float))
    assert np.allclose(crop.to_image(seen, window), points, atol=0.3)
    assert np.allclose(crop.from_image(points, window), seen, atol=0.01)


@given(roll=st.floats(-180, 180))
def test_the_window_around_a_rolled_face_is_the_upright_one_turned(roll):
    turn = rotations.from_euler([0, 0, roll])
    upright, rolled = (
        Window.of(bounds(MEAN_FACE[:, :2])),
        Window.around(MEAN_FACE @ turn[:2].T, np.radians(roll)),
    )
    assert np.allclose(rolled[:3], [*turn[:2, :2] @ upright[:2], upright.size])
    assert np.allclose(rolled.rotation, turn)


def moved_faces(**changes):
    settings = Settings(image_size=96, crop_scale=1.8, turn=180, self_framing=True, **changes)
    crop, label, box = settings.training_crop, rotations.from_euler([50, 30, 20]), (80, 70, 50, 60)
    points = mean_landmarks(label, box)
    pixels = crop(spots(points[[NOSE, CHIN, 7]], 200), box)
    face = (pixels, label.astype("f"), crop.from_image(points, Window.of(box)).astype("f"))
    torch.manual_seed(0)
    return move(Batch(*(torch.tensor(each).expand(32, *each.shape) for each in face)), settings)


def test_augmentation_moves_landmarks_with_the_image_and_the_pose():
    images, poses, landmarks, _ = moved_faces(shift=0.015, zoom=0.05)
    seen = spot_places(images.numpy())
    assert np.allclose(seen[:, :2], landmarks[:, [NOSE, CHIN]], atol=0.03)
    eye_kept_its_side = np.abs(seen[:, 2] - landmarks[:, 7].numpy()).max(axis=1) < 0.03
    assert 8 <= eye_kept_its_side.sum() <= 24
    for pose, points in zip(poses.numpy(), landmarks.numpy(), strict=True):  # a mirror also renames them
        assert np.allclose(points, mean_landmarks(pose, bounds(points)), atol=1e-4)


def test_without_shift_and_zoom_training_cuts_the_window_that_prediction_would():
    crop = Crop(96, 1.8, Settings().crop_lift)
    for points in moved_faces(shift=0, zoom=0).landmarks.numpy():
        assert np.allclose(crop.from_image(points, Window.around(points, 0)), points, atol=1e-4)


def test_it_learns_landmarks_and_presence_and_exports_them(tmp_path):
    torch.manual_seed(0)
    learner = Learner(PoseNetwork(FRAMING), FRAMING, Hardware(torch.device("cpu")))
    pixels, landmarks = (
        torch.randint(256, (EMPTY_EVERY, 32, 32, 3)).byte(),
        torch.rand(EMPTY_EVERY, 1, 2) - 0.5,
    )
    faces = Batch(pixels, torch.eye(3).expand(EMPTY_EVERY, 3, 3), landmarks.expand(-1, LANDMARKS, 2))
    batch = with_empty(faces, torch.zeros(1, 32, 32, 3).byte())
    for step in range(60):
        learner.step(batch._replace(images=batch.images.permute(0, 3, 1, 2) / 255), 2 - step / 30)
    write_onnx(learner.network, pixels.numpy(), tmp_path / "model.onnx")
    answers = PoseGraph(tmp_path / "model.onnx")(batch.images.numpy())
    assert np.abs(answers.landmarks - landmarks.numpy())[:-1].mean() < 0.12
    assert answers.presence[-1] < 0.5 < answers.presence[:-1].min()


@pytest.mark.parametrize("averaged", [True, False])
def test_with_the_mirror_average_a_mirrored_face_gets_mirrored_landmarks(averaged):
    network = PoseNetwork(FRAMING.model_copy(update={"mirror_average": averaged})).eval()
    torch.nn.init.normal_(network.frame_head.weight)
    images = torch.rand(2, 3, 32, 32)
    plain, mirrored = network(images)[2], network(images.flip(3))[2]
    assert torch.allclose(sides_swapped(mirrored) * torch.tensor([-1, 1]), plain, atol=1e-4) == averaged
