import csv
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import onnx
import pytest

from headpose.inference import mtcnn
from headpose.inference.mtcnn import MTCNN
from headpose.inference.mtcnn_graphs import write_graphs


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mtcnn")
    write_graphs(folder)
    return folder


@pytest.fixture(scope="module")
def detector(graphs):
    return MTCNN(graphs)


@pytest.fixture(scope="module")
def photos(real_data):
    return {path.name: read(path) for path in sorted(real_data.glob("photos/*.jpg"))}


@pytest.fixture(scope="module")
def found(detector, photos):
    return dict(zip(photos, detector.detect(list(photos.values())), strict=True))


@pytest.fixture(scope="module")
def frame(real_data):
    return read(real_data / "BIWI/01/frame_00166_rgb.png")


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)


def iou(box, boxes):
    near, far = np.maximum(box[:2], boxes[:, :2]), np.minimum(box[:2] + box[2:], boxes[:, :2] + boxes[:, 2:])
    shared = (far - near).clip(0).prod(1)
    return shared / (box[2:].prod() + boxes[:, 2:].prod(1) - shared)


def assert_same(faces, expected):
    for field in ("boxes", "scores", "landmarks"):
        np.testing.assert_array_equal(getattr(faces, field), getattr(expected, field))


def test_finds_the_listed_faces_in_group_photos_and_little_else(real_data, found):
    rows = list(csv.reader((real_data / "photos/faces.csv").read_text().splitlines()))[1:]
    hits = sum((iou(np.array(box, float), found[name].boxes) > 0.5).any() for name, *box in rows)
    assert len(rows) == 43
    assert hits >= 40
    assert sum(len(faces.boxes) for faces in found.values()) <= hits + 4


def test_faces_come_best_first_in_float32(found):
    for faces in found.values():
        assert (np.diff(faces.scores) <= 0).all()
        assert ((faces.scores > 0.7) & (faces.scores <= 1)).all()
        assert faces.boxes.dtype == faces.scores.dtype == faces.landmarks.dtype == np.float32


def test_landmarks_are_eyes_nose_and_mouth_from_the_left(found):
    for faces in found.values():
        for box, points in zip(faces.boxes, faces.landmarks, strict=True):
            x, y = ((points - box[:2]) / box[2:]).T
            assert x[0] < x[1] and x[3] < x[4]
            assert 0 < y[:2].mean() < y[2] < y[3:].mean() < 1
            assert 0 < x.mean() < 1


def test_finds_the_face_in_tight_crops(real_data, detector):
    crops = [read(path) for path in sorted(real_data.glob("biwi_faces/*/*.jpg"))[::250]]
    assert np.mean([len(faces.boxes) == 1 for faces in detector.detect(crops, min_face=45)]) >= 0.9


@pytest.mark.parametrize("zoom", [0.4, 6])
def test_face_scales_with_the_image(detector, frame, zoom):
    (before,) = detector.detect([frame], 60)
    (after,) = detector.detect([cv2.resize(frame, None, fx=zoom, fy=zoom)], 60 * zoom)
    assert iou(before.boxes[0], after.boxes / zoom)[0] > 0.8


def test_face_cut_by_the_border_is_found(detector, frame):
    (whole,) = detector.detect([frame], 60)
    x, _, width, _ = whole.boxes[0]
    left = int(x + width / 10)
    (cut,) = detector.detect([frame[:, left:]], 60)
    assert iou(whole.boxes[0] - [left, 0, 0, 0], cut.boxes)[0] > 0.6


def test_faces_far_below_min_face_are_skipped(detector, frame):
    assert len(detector.detect([frame], 300)[0].boxes) == 0


def test_no_face_is_lost_at_the_seams_of_tiles(detector, photos, found, monkeypatch):
    monkeypatch.setattr(mtcnn, "TILE", 16)
    name = "2007_007763.jpg"
    (faces,) = detector.detect([photos[name]])
    assert all(iou(box, faces.boxes).max() > 0.7 for box in found[name].boxes)


def test_batch_equals_one_by_one_on_any_threads(graphs, detector, photos, found):
    names, shared = list(photos)[:4], MTCNN(graphs, threads=1)
    with ThreadPoolExecutor(4) as pool:
        for name, (faces,) in zip(names, pool.map(lambda n: shared.detect([photos[n]]), names), strict=True):
            assert_same(faces, found[name])
            assert_same(detector.detect([photos[name]])[0], found[name])


def test_view_equals_its_copy(detector, frame):
    view = frame[:, ::-1]
    assert_same(*detector.detect([view, view.copy()], 80))


@pytest.mark.parametrize("size", [(0, 0), (1, 1), (11, 11), (12, 12), (13, 700), (700, 5), (120, 160)])
@pytest.mark.parametrize("min_face", [0.01, 12, 20])
def test_blank_and_tiny_images_have_no_face(detector, size, min_face):
    (faces,) = detector.detect([np.full((*size, 3), 128, np.uint8)], min_face)
    assert (faces.boxes.shape, faces.scores.shape, faces.landmarks.shape) == ((0, 4), (0,), (0, 5, 2))


def test_no_images_give_no_results(detector):
    assert detector.detect([]) == []


@pytest.mark.parametrize(
    "image", [np.zeros((30, 30), np.uint8), np.zeros((30, 30, 4), np.uint8), np.zeros((30, 30, 3))]
)
def test_image_that_is_not_rgb_uint8_is_refused(detector, image):
    with pytest.raises(ValueError, match="RGB uint8"):
        detector.detect([image])


@pytest.mark.parametrize("min_face", [0, -20, float("nan")])
def test_min_face_must_be_positive(detector, min_face):
    with pytest.raises(ValueError, match="positive"):
        detector.detect([], min_face)


def test_another_process_writes_the_same_valid_graphs_without_torch(graphs, tmp_path):
    script = """
import pathlib, sys
from headpose.inference.mtcnn import MTCNN
assert "onnx" not in sys.modules
from headpose.inference.mtcnn_graphs import write_graphs
write_graphs(pathlib.Path(sys.argv[1]))
assert not {"torch", "tensorflow", "mtcnn"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    for name in ("pnet.onnx", "rnet.onnx", "onet.onnx"):
        assert (tmp_path / name).read_bytes() == (graphs / name).read_bytes()
        onnx.checker.check_model(tmp_path / name, full_check=True)
