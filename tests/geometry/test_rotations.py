from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

from headpose.geometry import rotations
from headpose.geometry.convention import Convention
from headpose.geometry.metrics import errors

angles = arrays(float, 3, elements=st.floats(-180, 180) | st.sampled_from([-90.0, 0.0, 90.0, 180.0]))


@given(angles)
def test_matrix_is_the_product_that_scipy_builds(angles):
    yaw, pitch, roll = angles
    expected = Rotation.from_euler("XYZ", [-pitch, yaw, roll], degrees=True).as_matrix()
    assert np.allclose(rotations.from_euler(angles), expected)


@given(angles)
def test_both_triples_give_back_the_rotation_even_in_profile(angles):
    matrix = rotations.from_euler(angles)
    for triple in rotations.to_euler(matrix), rotations.other_euler(rotations.folded_euler(matrix)):
        assert np.allclose(rotations.from_euler(triple), matrix, atol=1e-6)


def test_a_head_turned_past_profile_keeps_its_yaw():
    assert rotations.to_euler(rotations.from_euler([140, 10, -5])) == pytest.approx([140, 10, -5])


@given(angles, angles)
def test_geodesic_and_quaternion_agree_with_scipy(first, second):
    a, b = rotations.from_euler([first, second])
    turn = Rotation.from_matrix(a.T @ b)
    assert rotations.geodesic(a, b) == pytest.approx(np.degrees(turn.magnitude()), abs=1e-5)
    assert np.allclose(Rotation.from_quat(rotations.to_quaternion(a)).as_matrix(), a)


@given(arrays(float, (3, 3), elements=st.floats(-1e3, 1e3)))
def test_any_matrix_projects_to_a_rotation(matrix):
    rotation = rotations.project(matrix)
    assert np.allclose(rotation @ rotation.T, np.eye(3))
    assert np.linalg.det(rotation) == pytest.approx(1)


@pytest.mark.parametrize("order", ["".join(each) for each in permutations("xyz")])
def test_a_declared_convention_is_read_and_written_back(order):
    def compose(yaw, pitch, roll):
        about = {"x": -pitch, "y": yaw, "z": roll}
        return Rotation.from_euler(order.upper(), [about[axis] for axis in order]).as_matrix()

    # The file's pitch column holds yaw, flipped, and its yaw column holds pitch.
    convention = Convention("radians", ["-pitch", "yaw", "roll"], order, mount=[0.1, 0.5, 0])
    label = np.array([0.3, -0.4, 0.2])
    expected = compose(-0.5, 0.1, 0).T @ compose(0.4, 0.3, 0.2)
    assert np.allclose(convention.to_camera(label), expected)
    assert np.allclose(convention.from_camera(expected), label)


def error_of(predicted, true):
    return errors(rotations.from_euler([predicted]), rotations.from_euler([true]), np.array([true])).iloc[0]


def test_metrics_of_a_pure_turn():
    # Two of the three columns move by the turn.
    assert error_of([12, 0, 0], [0, 0, 0]).tolist() == pytest.approx([12, 0, 0, 4, 12, 8])


def test_angle_errors_wrap_and_a_half_turn_is_not_forgiven():
    assert error_of([0, 0, 179], [0, 0, -179]).roll == pytest.approx(2)
    assert error_of([0, 0, 180], [0, 0, 0]).roll == pytest.approx(180)


@pytest.mark.parametrize("yaw", [88, 97])
def test_a_label_past_profile_is_compared_with_the_nearer_triple(yaw):
    assert error_of([yaw, 5, 5], [95, 5, 5])[:3].tolist() == pytest.approx([abs(yaw - 95), 0, 0], abs=1e-6)
