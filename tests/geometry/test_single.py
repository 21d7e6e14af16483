import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from headpose.geometry import crop, rotations, single

ANGLES = st.tuples(*[st.floats(-180, 180)] * 3)
RANDOM = st.integers(0, 1000).map(np.random.default_rng)


@given(ANGLES, ANGLES)
@example((90, 20, 10), (0, 0, 180))
def test_angles_equal_those_of_arrays(first, second):
    a, b = rotations.from_euler([first, second])
    assert np.allclose(single.to_euler(a), rotations.to_euler(a))
    assert np.isclose(single.geodesic(a, b), rotations.geodesic(a, b), atol=1e-4)


@given(RANDOM, st.floats(-4, 4))
def test_projections_and_windows_equal_those_of_arrays(random, turn):
    matrix, points = random.normal(size=(3, 3)), random.normal(100, 30, (21, 2))
    assert np.allclose(single.project(matrix), rotations.project(matrix))
    assert np.allclose(single.bounds(points), crop.bounds(points))
    assert np.allclose(single.window_around(points, turn), crop.Window.around(points, turn))
