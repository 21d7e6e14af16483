import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from headpose.geometry import rotations
from headpose.geometry.offset import Offset

ANGLES = st.tuples(*[st.floats(-12, 12)] * 3)


def poses(count, seed=0):
    return rotations.from_euler(np.random.default_rng(seed).normal(0, [35, 20, 12], (count, 3)))


@given(camera=ANGLES, head=ANGLES)
def test_an_offset_is_found_again_from_many_faces_and_can_be_removed(camera, head):
    offset, predicted = Offset(camera, head), poses(1000)
    found = Offset.between(predicted, true := offset.added(predicted))
    assert rotations.geodesic(found.added(predicted), true).max() < 0.5
    assert np.allclose(offset.removed(true), predicted)


@pytest.mark.parametrize("pitch", [0, 10])
def test_twenty_noisy_labels_of_which_two_are_wrong_give_another_zero_for_pitch(pitch):
    offset, predicted, others = Offset(camera=(0, pitch, 0)), poses(20), poses(500, seed=1)
    noise = rotations.from_euler(np.random.default_rng(2).normal(0, 3, (20, 3)))
    true = np.concatenate([poses(2, seed=3), (noise @ offset.added(predicted))[2:]])
    assert (
        rotations.geodesic(Offset.between(predicted, true).added(others), offset.added(others)).mean() < 2.5
    )
