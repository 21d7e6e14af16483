import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from headpose.geometry import rotations
from headpose.geometry.camera import FACE_SCALE, Camera, through
from headpose.geometry.face import MEAN_FACE

CAMERA = Camera.of(90, (480, 640))
ANGLES = st.tuples(*[st.floats(-180, 180)] * 3)
PLACES = st.tuples(st.floats(-500, 500), st.floats(-400, 400), st.floats(400, 3000)).map(np.array)


def photographed(points):
    return 320 * points[..., :2] / points[..., 2:] + [320, 240]


@given(ANGLES, PLACES)
def test_a_head_is_placed_where_it_was_photographed(angles, place):
    rotation = rotations.from_euler(angles)
    landmarks = photographed(FACE_SCALE * MEAN_FACE @ rotation.T + place)
    assert np.allclose(CAMERA.head_centre(landmarks, rotation), place)


@given(PLACES)
def test_the_turned_camera_faces_the_head_and_its_pixels_map_to_the_real_ones(place):
    pixel = photographed(place)
    axes, lens = CAMERA.turned_to(*pixel)
    assert np.allclose(axes.T @ axes, np.eye(3)) and np.allclose(axes[:, 2], place / np.linalg.norm(place))
    assert np.isclose(rotations.geodesic(axes, np.eye(3)), np.degrees(np.arccos(axes[2, 2])), atol=1e-4)
    points = MEAN_FACE + place
    turned = points @ axes
    in_turned_picture = pixel + 320 / axes[2, 2] * turned[:, :2] / turned[:, 2:]
    assert np.allclose(through(lens, in_turned_picture), photographed(points))


def test_a_head_on_the_right_that_faces_the_lens_has_turned_to_the_left():
    axes, _ = CAMERA.turned_to(640, 240)
    assert np.allclose(rotations.to_euler(axes), [45, 0, 0])
