import io
import resource
import signal
import struct
import subprocess
from functools import cache

import cv2
import numpy as np
import pandas as pd
import pytest
from support import fail, succeed

from headpose.geometry import rotations
from headpose.geometry.rotations import AXES
from headpose.inference.recording import video_writer
from headpose.inference.track import Track
from headpose.inference.video import Frame, Video
from headpose.rendering import scene

RATE = 30


def predict(*arguments):
    return pd.read_csv(io.StringIO(succeed("predict", *arguments).out))


@cache
def head(yaw, person=0):
    """Render one person, in the same light and clothes, at a yaw."""
    return cv2.resize(scene.render_pose(3, person, [yaw, 0, 0]).image, (128, 128))


def film(path, frames):
    """Write frames, each a mapping from a column to the head placed there, with sensor noise."""
    random = np.random.default_rng(0)
    with video_writer(path, RATE) as write:
        for heads in frames:
            canvas = np.full((160, 400, 3), 110.0)
            for column, image in heads.items():
                canvas[16:144, column : column + 128] = image
            write(random.normal(canvas, 8).clip(0, 255).astype(np.uint8))
    return path


@pytest.mark.parametrize("name", ["yes.mkv", "no.mkv"])
def test_the_skull_on_the_shirt_is_not_a_face(model, real_data, name):
    rows = predict(model, real_data / "videos" / name)
    assert set(rows.track) == {0} and rows.frame.tolist() == list(range(len(rows))) and len(rows) >= 65
    assert (rows.y < 130).all() and np.allclose(rows.time, rows.frame / RATE, atol=0.04)


def test_smoothing_halves_the_jitter_and_lags_a_turn_by_two_frames_at_most(model, tmp_path):
    yaws = [-30.0] * 40 + list(np.linspace(-30, 30, 21))
    video = film(tmp_path / "turn.mp4", [{130: head(yaw)} for yaw in yaws])
    raw, smooth = (
        predict(model, video, *option).set_index("frame").loc[5:, AXES].to_numpy()
        for option in (["--no-smooth"], [])
    )
    assert len(raw) == len(smooth) == len(yaws) - 5

    def jitter(angles):
        still = rotations.from_euler(angles[:35])
        return rotations.geodesic(still[1:], still[:-1]).mean()

    assert jitter(smooth) < jitter(raw) / 2
    speed = np.polyfit(range(16), raw[40:, 0], 1)[0]
    assert speed > 1 and 0 < (raw - smooth)[40:, 0].mean() / speed <= 2


def test_smoothing_crosses_180_degrees():
    track = Track.__new__(Track)
    track.rotation, track.centre = rotations.from_euler([0, 0, 179]), None
    assert abs(rotations.to_euler(track.smoothed(rotations.from_euler([0, 0, -179]), None)[0])[2]) > 179


def test_faces_keep_their_numbers_as_others_enter_and_leave(model, tmp_path):
    stays, visits = head(10.0), head(-10.0, person=2)
    video = film(
        tmp_path / "two.mp4",
        [{frame: stays} | ({260: visits} if 15 <= frame < 45 else {}) for frame in range(60)],
    )
    rows = predict(model, video, "--draw", tmp_path / "drawn")
    frames = rows.groupby("track").frame.agg(list).tolist()
    assert len(frames) == 2 and frames[0] == list(range(60))
    assert 15 <= frames[1][0] <= 15 + RATE and frames[1][-1] == 44
    assert len(list(Video(tmp_path / "drawn/two.mp4"))) == 60

    rows.to_csv(tmp_path / "boxes.csv", index=False)  # predict reads its own output as boxes
    again = predict(model, video, "--boxes", tmp_path / "boxes.csv")
    assert again.track.equals(rows.track) and np.allclose(again[AXES], rows[AXES], atol=0.05)


def test_rotation_metadata_is_obeyed(model, tmp_path):
    with video_writer(path := tmp_path / "phone.mp4", RATE) as write:
        for _ in range(8):
            write(cv2.rotate(cv2.copyMakeBorder(head(0.0), 100, 0, 0, 0, 0), cv2.ROTATE_90_COUNTERCLOCKWISE))
    data = bytearray(path.read_bytes())
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, 0, 1 << 16, 0, -1 << 16, 0)  # a quarter turn
    path.write_bytes(data)
    rows = predict(model, path)
    assert len(rows) >= 5 and (rows.y > 110).all()


def test_ctrl_c_on_a_camera_keeps_its_rows_and_its_drawing(model, tmp_path, monkeypatch):
    class Camera:
        live, rate, length, pixels, damage, audio, close = True, RATE, 0, 0, None, None, object

        def __iter__(self):
            yield from (Frame(number, number / RATE, head(0.0)) for number in range(3))
            raise KeyboardInterrupt

    monkeypatch.setattr("headpose.inference.video.Webcam", lambda number: Camera())
    succeed("predict", model, "0", "--cropped", "--out=poses.csv", "--draw=drawn", cwd=tmp_path)
    assert len(pd.read_csv(tmp_path / "poses.csv")) == len(list(Video(tmp_path / "drawn/0.mp4"))) == 3


def test_a_full_disk_is_an_error_and_no_broken_drawing(model, tmp_path):
    def limit_files():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    video = film(tmp_path / "in.mp4", [{130: head(0.0)}] * 20)
    command = ["headpose", "predict", model, video, "--draw", tmp_path / "drawn"]
    done = subprocess.run(command, preexec_fn=limit_files, capture_output=True, text=True)
    assert done.returncode == 1 and "disk may be full" in done.stderr
    assert not (tmp_path / "drawn/in.mp4").exists()


def test_a_cut_or_false_video_is_named(model, real_data, tmp_path):
    whole = (real_data / "videos/yes.mkv").read_bytes()
    (tmp_path / "cut.mkv").write_bytes(whole[: len(whole) // 4])
    (tmp_path / "false.mp4").write_text("no video")
    said = fail("predict", model, tmp_path)
    assert "cut.mkv: the video" in said and "false.mp4: not an image or a video" in said
