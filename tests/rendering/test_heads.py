import numpy as np
import pytest

from headpose.geometry import face, rotations
from headpose.inference.mtcnn import MTCNN
from headpose.inference.mtcnn_graphs import write_graphs
from headpose.rendering import scene, skin
from headpose.rendering.canvas import Camera
from headpose.rendering.mesh import bust


def screen_position(place, angles):
    """Where a place on the face appears, from the picture's centre: x right, y down."""
    mesh = bust()
    camera = Camera(
        scene.head_to_camera(rotations.from_euler(angles)), np.zeros((3, 1)), distance=20, zoom=40, size=160
    )
    return camera.project(mesh.points)[:2, mesh.nearest(np.array(place))] - 80


NOSE, FOREHEAD = (0, -0.3, 1.2), (0, 0.8, 0.9)


def test_positive_yaw_moves_the_nose_to_the_images_left():
    assert screen_position(NOSE, (30, 0, 0))[0] < -15


def test_positive_pitch_moves_the_nose_up():
    assert screen_position(NOSE, (0, 30, 0))[1] < screen_position(NOSE, (0, 0, 0))[1] - 15


def test_positive_roll_turns_the_head_clockwise():
    x, y = screen_position(FOREHEAD, (0, 0, 30)) - screen_position(NOSE, (0, 0, 30))
    assert np.degrees(np.arctan2(x, -y)) == pytest.approx(30, abs=1)


@pytest.fixture(scope="module")
def full_views():
    return [view for person in range(25) for view in scene.render_person(5, person, "full")]


@pytest.fixture(scope="module")
def detector(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mtcnn")
    write_graphs(folder)
    return MTCNN(folder, threads=1)


@pytest.mark.parametrize("turns", ["front", "full"])
def test_a_person_depends_only_on_the_seed_and_their_number(turns):
    first, other_person, other_seed, again = (
        scene.render_person(*key, turns) for key in [(0, 1), (0, 2), (1, 1), (0, 1)]
    )
    for a, b in zip(first, again, strict=True):
        assert np.array_equal(a.image, b.image) and np.array_equal(a.landmarks, b.landmarks)
        assert (a.angles, a.box) == (b.angles, b.box)
    assert len({views[0].image.tobytes() for views in [first, other_person, other_seed]}) == 3


def test_views_are_square_pictures_with_room_around_the_landmarks_box(full_views):
    assert len(full_views) == 25 * scene.VIEWS_PER_PERSON
    for view in full_views:
        x, y, width, height = view.box
        assert (view.image.shape, view.image.dtype) == ((scene.SIZE, scene.SIZE, 3), np.uint8)
        margins = [view.landmarks.min(axis=0) - (x, y), (x + width, y + height) - view.landmarks.max(axis=0)]
        facing = rotations.from_euler(view.angles)[2, 2]
        assert np.allclose(*margins, atol=1e-3) and (np.max(margins) < 1e-3) == (facing > 0)
        assert min(x, y) > 20 and max(x + width, y + height) < scene.SIZE - 20
        assert 2.1 < scene.SIZE / np.sqrt(width * height) < 2.3


def test_the_landmarks_give_back_the_label_at_any_rotation(full_views):
    mean = face.MEAN_FACE - face.MEAN_FACE.mean(axis=0)
    errors = []
    for view in full_views:
        right, down = np.linalg.lstsq(mean, view.landmarks - view.landmarks.mean(axis=0))[0].T
        fitted = rotations.project([right, down, np.cross(right, down)])
        errors.append(rotations.geodesic(fitted, rotations.from_euler(view.angles)))
    assert np.median(errors) < 5 and max(errors) < 20  # a face differs from the mean one, and has perspective


def test_the_back_of_a_head_shows_no_face(detector):
    def faces_found(yaw):
        images = [scene.render_pose(6, person, [yaw, 0, 0]).image for person in range(12)]
        return sum(len(faces.boxes) > 0 for faces in detector.detect(images, min_face=40))

    assert faces_found(0) >= 10 and faces_found(180) <= 1


@pytest.mark.parametrize(("yaw", "shows"), [(0, True), (70, True), (140, False), (180, False), (-140, False)])
def test_the_eyes_show_only_from_the_front(yaw, shows, monkeypatch):
    before = scene.render_pose(6, 1, [yaw, 0, 0]).image
    monkeypatch.setattr(skin, "IRISES", [(0, 255, 0)] * 2)
    assert np.array_equal(before, scene.render_pose(6, 1, [yaw, 0, 0]).image) != shows


def test_a_portrait_keeps_its_background_as_the_head_turns():
    front, side = (scene.render_pose(6, 0, [yaw, 0, 0]) for yaw in (0, 30))
    assert side.angles == pytest.approx((30, 0, 0))
    assert np.array_equal(front.image[:8, :8], side.image[:8, :8])
    assert not np.array_equal(front.image, side.image)


@pytest.mark.parametrize("size", [16, 96, 600])
def test_empty_pictures_have_the_size_asked_for_and_repeat(size):
    pictures = [scene.render_empty(0, number, size) for number in range(20)]
    assert {(picture.shape, picture.dtype.name) for picture in pictures} == {((size, size, 3), "uint8")}
    assert len({picture.tobytes() for picture in pictures}) == 20
    assert np.array_equal(pictures[3], scene.render_empty(0, 3, size))


def test_a_detector_finds_next_to_no_faces_in_empty_pictures(detector):
    pictures = [scene.render_empty(1, number, 96) for number in range(100)]
    assert sum(len(faces.boxes) for faces in detector.detect(pictures, min_face=40)) <= 2


def test_a_detector_of_real_faces_agrees_with_the_labels(detector):
    views = [view for person in range(30) for view in scene.render_person(4, person)]
    views = [view for view in views if abs(view.angles[0]) < 45]
    detections = detector.detect([view.image for view in views], min_face=40)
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
