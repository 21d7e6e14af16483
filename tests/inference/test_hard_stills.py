"""The built-in model on pictures that are hard to find a face in, or to frame."""

import cv2
import numpy as np
import pytest

import headpose
from headpose.geometry import rotations
from headpose.geometry.camera import Camera
from headpose.inference.framing import centers
from headpose.rendering.scene import SIZE, render_empty, render_pose

ANGLES = [20, -10, 5]
CLOSE = 8  # degrees from the pose in the plain picture


@pytest.fixture(scope="module")
def estimator():
    return headpose.load()


@pytest.fixture(scope="module", params=[3, 5])
def view(request):
    return render_pose(3, request.param, ANGLES)


@pytest.fixture(scope="module")
def plain(estimator, view):
    (pose,) = estimator(view.image, color="rgb")
    return pose


def test_a_portrait_gives_its_pose_its_box_and_no_position(plain, view):
    assert rotations.geodesic(plain.matrix, rotations.from_euler(ANGLES)) < CLOSE
    assert np.allclose(plain.box, view.box, atol=0.15 * view.box[2])
    assert 0.9 < plain.confidence <= 1 and plain.head_z is None


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_face_that_lies_down_or_hangs_upside_down(estimator, view, plain, quarters):
    (pose,) = estimator(np.rot90(view.image, -quarters), color="rgb")
    turned = rotations.from_euler([0, 0, 90 * quarters]) @ plain.matrix
    assert rotations.geodesic(pose.matrix, turned) < CLOSE


@pytest.mark.parametrize("cropped", [True, False])
def test_a_face_that_fills_the_picture(estimator, view, plain, cropped):
    x, y, width, height = np.round(view.box).astype(int)
    (pose,) = estimator(view.image[y - 4 : y + height, x : x + width], color="rgb", cropped=cropped)
    assert rotations.geodesic(pose.matrix, plain.matrix) < CLOSE


def test_a_face_that_the_edge_cuts(estimator, view, plain):
    (pose,) = estimator(view.image[:, : round(view.box[0] + 0.85 * view.box[2])], color="rgb")
    assert rotations.geodesic(pose.matrix, plain.matrix) < CLOSE


def test_low_light(estimator, view, plain):
    dark = np.random.default_rng(0).normal(view.image / 12, 0.7).clip(0, 255).round().astype(np.uint8)
    (pose,) = estimator(dark, color="rgb")
    assert rotations.geodesic(pose.matrix, plain.matrix) < CLOSE


def test_a_hot_pixel_in_ten_bits(estimator, view, plain):
    deep = 4 * cv2.cvtColor(view.image, cv2.COLOR_RGB2GRAY).astype(np.uint16)
    deep[3, 3] = 2**16 - 1
    (pose,) = estimator(cv2.imencode(".png", deep)[1].tobytes())
    assert rotations.geodesic(pose.matrix, plain.matrix) < CLOSE


@pytest.mark.parametrize("yaw", [-88, 88])
def test_a_full_profile_is_found(estimator, yaw):
    (pose,) = estimator(render_pose(3, 5, [yaw, 0, 0]).image, color="rgb")
    assert rotations.geodesic(pose.matrix, rotations.from_euler([yaw, 0, 0])) < 12


@pytest.mark.parametrize("shares", [(-0.3, -0.5, 1.6, 1.7), (0.2, 0.2, 0.85, 0.8), (-0.2, 0.05, 1.1, 1)])
def test_a_rough_box_is_refined_and_comes_out_as_given(estimator, view, plain, shares):
    box = tuple(np.multiply(shares, np.tile(view.box[2:], 2)) + np.array([*view.box[:2], 0, 0]))
    (pose,) = estimator(view.image, color="rgb", boxes=[box])
    assert rotations.geodesic(pose.matrix, plain.matrix) < 5 and pose.box == box


@pytest.mark.parametrize("side", [-1, 1])
def test_a_box_around_a_whole_head_in_profile(estimator, side):
    view = render_pose(3, 5, [85 * side, 0, 0])
    centre = centers(np.array([view.box]))[0] + [20 * side, -12]
    (pose,) = estimator(view.image, color="rgb", boxes=[(*centre - 45, 90, 90)])
    assert rotations.geodesic(pose.matrix, rotations.from_euler(view.angles)) < 15


@pytest.mark.parametrize("angles", [[180, 0, 0], [135, 10, 0], [-120, -10, 10]])
def test_a_head_that_faces_away_is_read_from_its_box(estimator, angles):
    view = render_pose(3, 3, angles)
    (pose,) = estimator(view.image, color="rgb", boxes=[view.box])
    assert rotations.geodesic(pose.matrix, rotations.from_euler(angles)) < 20 and pose.confidence > 0.5


def test_a_box_with_no_head_has_little_confidence(estimator):
    walls = [render_empty(3, number, SIZE) for number in range(8)]
    poses = estimator.batch(walls, color="rgb", boxes=[[(30, 30, 100, 100)]] * len(walls))
    assert np.median([pose.confidence for (pose,) in poses]) < 0.1


def test_with_a_lens_a_head_off_the_axis_is_in_the_cameras_frame(estimator, view):
    """The camera turns 30° to the left, so the head moves to the right of the picture."""
    camera, turn = Camera.of(90, shape := (480, 640)), rotations.from_euler([30, 0, 0])
    lens = np.array([[camera.focal, 0, camera.x], [0, camera.focal, camera.y], [0, 0, 1]])
    place = np.array([[1, 0, camera.x - SIZE / 2], [0, 1, camera.y - SIZE / 2], [0, 0, 1]])
    ahead, aside = (
        cv2.warpPerspective(view.image, lens @ each @ np.linalg.inv(lens) @ place, shape[::-1])
        for each in (np.eye(3), turn)
    )
    (before,), (after,) = estimator.batch([ahead, aside], color="rgb", fov=90)
    assert rotations.geodesic(after.matrix, turn @ before.matrix) < 4
    here, there = ([pose.head_x, pose.head_y, pose.head_z] for pose in (before, after))
    assert np.allclose(there, turn @ here, atol=30) and there[0] > 200 and 550 < here[2] < 900
