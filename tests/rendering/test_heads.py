import numpy as np
import pytest

from headpose.geometry import rotations
from headpose.inference.mtcnn import MTCNN
from headpose.inference.mtcnn_graphs import write_graphs
from headpose.rendering import scene
from headpose.rendering.canvas import Camera
from headpose.rendering.mesh import bust
from headpose.rendering.raster import normals, rasterise


def square(left, top, side, depth):
    """The corners of a square on the screen, anticlockwise."""
    right, bottom = left + side, top + side
    return np.float32([[left, left, right, right], [top, bottom, bottom, top], [depth] * 4])


def draw(*squares):
    quads = np.arange(4 * len(squares)).reshape(-1, 4).T
    return rasterise(np.hstack(squares), quads, np.full((8, 8), np.inf, np.float32))


def screen_position(place, angles):
    """Where a place on the face appears, from the picture's centre: x right, y down."""
    mesh = bust()
    camera = Camera(
        scene.head_to_camera(rotations.from_euler(angles)), np.zeros((3, 1)), distance=20, zoom=40, size=160
    )
    return camera.project(mesh.points)[:2, mesh.nearest(np.array(place))] - 80


NOSE, FOREHEAD = (0, -0.3, 1.2), (0, 0.8, 0.9)


def test_a_square_covers_the_pixel_centres_inside_it():
    expected = [row * 8 + column for row in (1, 2, 3) for column in (3, 4, 5)]
    assert np.unique(draw(square(2.5, 0.5, 3, 1)).pixels).tolist() == expected


def test_a_square_is_cut_at_the_edges_of_the_image():
    assert np.unique(draw(square(-5, -5, 20, 1)).pixels).tolist() == list(range(64))
    assert draw(square(9, 0, 3, 1)).pixels.size == 0


@pytest.mark.parametrize("order", [1, -1])
def test_near_squares_hide_far_ones_in_any_order(order):
    fragments = draw(*[square(-0.5, -0.5, 8, depth=9), square(1.5, 1.5, 2, depth=1)][::order])
    depth, expected = np.zeros((8, 8)), np.full((8, 8), 9)
    depth.put(fragments.pixels, fragments.depth)
    expected[2:4, 2:4] = 1
    np.testing.assert_allclose(depth, expected, atol=1e-4)


def test_the_back_of_a_square_is_not_drawn():
    assert draw(square(0, 0, 5, 1)[:, ::-1]).pixels.size == 0


def test_interpolating_the_corners_gives_each_pixels_own_position():
    corners = np.float32([[0.2, 1.1, 6.7, 5.9], [0.4, 6.3, 7.2, 1.3], [1, 2, 3, 4]])
    fragments = draw(corners)
    column, row, _ = fragments.interpolate(corners)
    np.testing.assert_allclose([row, column], np.divmod(fragments.pixels, 8), atol=1e-4)


def test_the_normal_at_the_top_of_the_head_points_up():
    mesh = bust()
    assert normals(mesh.points, mesh.quads)[1, mesh.points[1].argmax()] > 0.95


def test_positive_yaw_moves_the_nose_to_the_images_left():
    assert screen_position(NOSE, (30, 0, 0))[0] < -15


def test_positive_pitch_moves_the_nose_up():
    assert screen_position(NOSE, (0, 30, 0))[1] < screen_position(NOSE, (0, 0, 0))[1] - 15


def test_positive_roll_turns_the_head_clockwise():
    x, y = screen_position(FOREHEAD, (0, 0, 30)) - screen_position(NOSE, (0, 0, 30))
    assert np.degrees(np.arctan2(x, -y)) == pytest.approx(30, abs=1)


def test_a_person_depends_only_on_the_seed_and_their_number():
    first, other_person, other_seed, again = (
        scene.render_person(*key) for key in [(0, 1), (0, 2), (1, 1), (0, 1)]
    )
    for a, b in zip(first, again, strict=True):
        assert np.array_equal(a.image, b.image)
        assert (a.angles, a.box) == (b.angles, b.box)
    assert len({views[0].image.tobytes() for views in [first, other_person, other_seed]}) == 3


@pytest.mark.parametrize("person", range(10))
def test_views_are_square_pictures_with_room_around_the_box(person):
    views = scene.render_person(3, person)
    assert len(views) == scene.VIEWS_PER_PERSON
    for view in views:
        x, y, width, height = view.box
        assert (view.image.shape, view.image.dtype) == ((scene.SIZE, scene.SIZE, 3), np.uint8)
        assert min(x, y) > 0 and max(x + width, y + height) < scene.SIZE
        assert 1.8 < scene.SIZE / np.sqrt(width * height) < 2.5
        assert (np.abs(view.angles) <= [90.001, 45.001, 35.001]).all()


def test_a_detector_of_real_faces_agrees_with_the_labels(tmp_path):
    write_graphs(tmp_path)
    views = [view for person in range(30) for view in scene.render_person(4, person)]
    views = [view for view in views if abs(view.angles[0]) < 45]
    detections = MTCNN(tmp_path, threads=1).detect([view.image for view in views], min_face=40)
    found = [(view, faces) for view, faces in zip(views, detections, strict=True) if len(faces.boxes)]
    assert len(found) > 0.8 * len(views)

    yaw, pitch, roll = np.transpose([view.angles for view, _ in found])
    marks = np.array([faces.landmarks[0] for _, faces in found])
    left_eye, right_eye, nose, *_ = (marks @ [1, 1j]).T  # x + iy
    eye_line = right_eye - left_eye
    nose_offset = (nose - (marks @ [1, 1j]).mean(axis=1)) / eye_line
    assert np.corrcoef(yaw, nose_offset.real)[0, 1] < -0.7
    assert np.corrcoef(pitch, nose_offset.imag)[0, 1] < -0.6
    assert np.corrcoef(roll, np.angle(eye_line))[0, 1] > 0.7

    boxes = np.array([view.box for view, _ in found])
    inside = (marks > boxes[:, None, :2]) & (marks < boxes[:, None, :2] + boxes[:, None, 2:])
    assert inside.mean() > 0.95
