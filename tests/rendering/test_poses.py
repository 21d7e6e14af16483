import numpy as np
import pytest

from headpose.geometry import rotations
from headpose.rendering.poses import random_pose


def draw(turns):
    """The rotations of many heads, and of their torsos."""
    rng = np.random.default_rng(0)
    heads, torsos, _ = np.swapaxes([random_pose(rng, turns) for _ in range(1500)], 0, 1)
    return heads, torsos


@pytest.fixture(scope="module")
def full():
    return draw("full")


def test_front_poses_fill_their_limits():
    widest = np.abs(rotations.to_euler(draw("front")[0])).max(axis=0)
    assert (widest <= [90, 45.001, 35.001]).all() and (widest > [88, 44, 34]).all()


def test_full_poses_face_every_way(full):
    heads, _ = full
    noses, crowns = -heads[:, :, 2], -heads[:, :, 1]
    assert 0.18 < (noses[:, 2] > 0).mean() < 0.28  # away from the camera
    assert noses[:, 1].max() > 0.95 and noses[:, 1].min() < -0.95  # nearly straight down, and up
    assert (crowns[:, 1] > 0.8).sum() >= 5  # upside down


def test_heads_in_full_profile_nod(full):
    noses = -full[0][:, :, 2]
    in_profile = noses[np.abs(noses[:, 2]) < 0.15]
    assert (in_profile[:, 1] > 0.4).sum() >= 5 and (in_profile[:, 1] < -0.4).sum() >= 5


def test_no_neck_turns_further_than_a_real_one(full):
    heads, torsos = full
    neck = np.abs(rotations.to_euler(torsos.mT @ heads))
    assert (neck < [75, 50, 40]).all() and neck[:, 0].mean() > 10
