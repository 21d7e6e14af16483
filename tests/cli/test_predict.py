import io
import json
import os
import re
import shutil
from unittest import mock

import mlflow
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation
from support import fail, headpose, read_heads, succeed

from headpose import load
from headpose.datasets import shards
from headpose.evaluation.scoring import PREDICTED
from headpose.geometry import rotations
from headpose.geometry.crop import BOX
from headpose.geometry.rotations import AXES
from headpose.inference.drawing import draw_axes
from headpose.storage import images


def predict(*arguments, **options):
    return pd.read_csv(io.StringIO(succeed("predict", *arguments, **options).out))


@pytest.fixture(scope="module")
def portrait(heads):
    """The path of a frontal head."""
    table = read_heads(heads)
    return table.image[table[AXES].abs().sum(axis=1).argmin()]


def test_the_command_the_api_and_evaluate_agree(finished, model, heads, tmp_path):
    evaluated = pd.read_csv(finished.project.evaluation("mine-small-0") / "predictions.csv")
    paths = [heads.parent / name for name in evaluated.name]
    boxes = shards.read_labels(finished.project.prepared("mine")).loc[evaluated.row, BOX].to_numpy()
    pd.DataFrame(boxes, columns=BOX).assign(Image=paths).to_csv(tmp_path / "boxes.csv", sep=";", decimal=",")
    estimator = load(model)
    bgr = [images.decode(path.read_bytes())[..., ::-1] for path in paths]
    answers = [
        predict(model, *paths, "--boxes", tmp_path / "boxes.csv")[AXES],
        predict(model, *paths, "--main-face")[AXES],
        [(pose.yaw, pose.pitch, pose.roll) for (pose,) in estimator.batch(bgr, color="bgr", boxes=boxes)],
    ]
    for angles in answers:
        assert np.abs(np.array(angles) - evaluated[PREDICTED].to_numpy()).max() < 0.05


def test_the_api(finished, portrait, monkeypatch, tmp_path):
    monkeypatch.chdir(finished.root)
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path}/callers.db")
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    estimator = load("models:/headpose-mine@champion")
    assert "MLFLOW_TRACKING_URI" not in os.environ  # the caller's own MLflow settings are left alone
    (pose,) = estimator(portrait)
    assert np.allclose(Rotation.from_quat(pose.quaternion).as_matrix(), pose.matrix)
    assert np.allclose(rotations.from_euler([pose.yaw, pose.pitch, pose.roll]), pose.matrix)
    assert estimator(np.zeros((50, 50), np.uint8)) == estimator(portrait, boxes=[]) == []
    with pytest.raises(ValueError, match="colour order"):
        estimator(np.zeros((50, 50, 3), np.uint8))
    with pytest.raises(ValueError, match="positive size"):
        estimator(portrait, boxes=[1, 2, 0, 4])


def test_ordinary_files_and_an_unreadable_one(model, portrait, tmp_path):
    (folder := tmp_path / "=фото 1").mkdir()
    image, exif = Image.open(portrait), Image.Exif()
    exif[0x0112] = 6
    image.rotate(90).save(folder / "phone.JPG", exif=exif, quality=98)
    image.convert("RGBA").save(folder / "顔.webp", lossless=True)
    Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 16).save(folder / "infrared.png")
    image.crop((0, 0, 116, 160)).save(folder / "cut.png")
    Image.new("RGB", (80, 80)).save(folder / "empty.png")
    (folder / "broken.jpg").write_text("not a picture")
    (folder / "notes.txt").write_text("not an input")

    outcome = headpose("predict", model, folder.name, "--out=poses.csv", "--draw=drawn", cwd=tmp_path)
    assert outcome.status == 1 and "broken.jpg: not an image" in outcome.err and outcome.out == ""
    rows = pd.read_csv(tmp_path / "poses.csv")
    assert list(rows)[:10] == ["source", "frame", "track", *BOX, *AXES]
    assert rows.source.tolist() == [
        f"./{folder.name}/{name}" for name in ("cut.png", "infrared.png", "phone.JPG", "顔.webp")
    ]
    assert np.ptp(rows[["x", "y"]].to_numpy(), axis=0).max() < 6
    assert len(list((tmp_path / "drawn").iterdir())) == 5


def test_cropped_gives_one_row_even_where_mtcnn_misses(model, tmp_path):
    Image.new("RGB", (60, 70)).save(tmp_path / "dark.png")
    row = json.loads(succeed("predict", model, tmp_path / "dark.png", "--cropped", "--json").out)
    assert [row[name] for name in BOX] == [0, 0, 60, 70]


def test_drawings_never_overwrite_inputs_or_each_other(model, portrait, tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        shutil.copyfile(portrait, tmp_path / folder / "face.jpg")
    assert "would be overwritten" in fail("predict", model, "a", "--draw=a", cwd=tmp_path, status=2)
    for _ in range(2):
        assert len(predict(model, "a", "b", "--draw=a/drawn", cwd=tmp_path)) == 2
    assert len(list(tmp_path.glob("a/drawn/**/*.jpg"))) == 2


def test_answers_in_the_frame_of_the_training_labels(model, portrait, tmp_path):
    card = json.loads((shutil.copytree(model, tmp_path / "model") / "card.json").read_text())
    card["data"]["mine"]["camera"]["angles"] |= {"units": "radians", "axes": ["-yaw", "pitch", "roll"]}
    (tmp_path / "model/card.json").write_text(json.dumps(card))
    own = predict(tmp_path / "model", portrait, "--as-labelled")[AXES]
    assert np.allclose(own, np.radians(predict(model, portrait)[AXES]) * [-1, 1, 1], atol=1e-3)


def test_a_wrong_model_is_a_plain_message(model, portrait, finished, tmp_path):
    assert "not a model folder" in fail("predict", tmp_path, portrait)
    assert "no MLflow store" in fail("predict", "models:/x@champion", portrait, cwd=tmp_path)
    assert "not found" in fail("predict", "models:/x@champion", portrait, cwd=finished.root)
    (shutil.copytree(model, tmp_path / "model") / "model.onnx").write_text("cut")
    assert "model.onnx is damaged or swapped" in fail("predict", tmp_path / "model", portrait)


def test_a_models_files_follow_the_umask_and_a_swapped_one_is_named(finished, model, portrait, tmp_path):
    stored = [*model.iterdir(), *finished.root.glob("mlruns/**/*"), finished.project.store_file]
    assert [path for path in stored if not path.stat().st_mode & 0o004] == []
    shutil.copytree(model, tmp_path / "model")
    shutil.copyfile(model / "rnet.onnx", tmp_path / "model/onet.onnx")
    assert "onet.onnx is damaged or swapped" in fail("predict", tmp_path / "model", portrait)


def test_a_mistyped_input_or_ctrl_c_leaves_yesterdays_result(model, portrait, tmp_path, monkeypatch):
    (out := tmp_path / "good.csv").write_text("yesterday")
    fail("predict", model, tmp_path / "vidoe.mp4", "--out", out)
    assert [path.name for path in tmp_path.iterdir()] == ["good.csv"]
    assert "good.csv.partial" in fail("predict", model, portrait, tmp_path / "vidoe.mp4", "--out", out)
    with monkeypatch.context() as patch:
        patch.setattr("headpose.cli.predict.Run.videos", mock.Mock(side_effect=KeyboardInterrupt))
        fail("predict", model, portrait, "0", "--out", out, status=130)
    assert out.read_text() == "yesterday" and len(pd.read_csv(tmp_path / "good.csv.partial")) == 1
    succeed("predict", model, portrait, "--out", out)
    assert len(pd.read_csv(out)) == 1 and list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize(
    ("box", "cause"), [("0.3,0.4,0.2,0.2", "shares of the image"), ("500,20,60,60", "outside the image")]
)
def test_a_senseless_box_is_refused_by_row_and_cause(model, portrait, tmp_path, box, cause):
    (boxes := tmp_path / "boxes.csv").write_text(
        f"source,x,y,width,height\nother.jpg,1,1,9,9\n{portrait},{box}"
    )
    assert re.search(f"boxes.csv, row 3: .*{cause}", fail("predict", model, portrait, "--boxes", boxes))
    with pytest.raises(ValueError, match=f"Box 1.*{cause}"):
        load(model)(portrait, boxes=[(20, 20, 60, 60), tuple(map(float, box.split(",")))])
    boxes.write_text(f"source,x,y,width,height\nother.jpg,1,1,9,9\n{portrait},20,20,60,60")
    assert "none of the inputs: 1," in succeed("predict", model, portrait, "--boxes", boxes).err


def test_the_nose_axis_points_left_and_up_for_positive_yaw_and_pitch():
    image = np.zeros((200, 200, 3), np.uint8)
    draw_axes(image, rotations.from_euler([40, 30, 0]), (50, 50, 100, 100))
    rows, columns = np.nonzero(image[..., 2] > 200)
    assert rows.mean() < 95 and columns.mean() < 90


def test_the_listed_faces_of_the_group_photos_are_found(model, real_data):
    rows, listed = predict(model, real_data / "photos"), pd.read_csv(real_data / "photos/faces.csv")
    pairs = listed.reset_index().merge(rows.assign(image=rows.source.str.rpartition("/")[2]), on="image")
    apart = np.hypot(
        *(
            pairs[f"{at}_x"] + pairs[f"{size}_x"] / 2 - pairs[f"{at}_y"] - pairs[f"{size}_y"] / 2
            for at, size in [("x", "width"), ("y", "height")]
        )
    )
    assert pairs["index"][apart < pairs.width_x / 3].nunique() >= 40
