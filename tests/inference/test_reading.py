"""Images and videos as cameras and editors write them. No model is needed."""

import io
import socket
import threading
from fractions import Fraction
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from headpose.inference import video
from headpose.inference.recording import video_writer
from headpose.inference.sources import Source
from headpose.inference.video import Video
from headpose.storage import images
from headpose.storage.parallel import read_ahead

RATE = 25
TEXTURE = np.random.default_rng(0).integers(0, 40, (48, 64, 3), dtype=np.uint8)


def picture(number):
    """Its brightness tells its number, and a red corner which way is up."""
    image = np.roll(TEXTURE, number, axis=1) + 3 * number
    image[:16, :16] = 255, 0, 0
    return image


def number_of(image):
    return round((image[24:, 32:].mean() - 19.5) / 3)


def write(path, codec="libx264", ticks=range(60), seconds_of_sound=0, options=None, **settings):
    with av.open(path, "w", options=options) as file:
        stream = file.add_stream(codec, RATE)
        stream.cctx.width, stream.cctx.height, stream.cctx.gop_size = 64, 48, 10
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if aspect := settings.pop("aspect", None):
            stream.cctx.sample_aspect_ratio = aspect
        if settings:
            stream.set_display_rotation(**settings)
        if seconds_of_sound:
            sound = file.add_stream("mp2", 32_000, layout="mono")
            wave = (8000 * np.sin(np.arange(seconds_of_sound * 32_000) * 2 * np.pi * 440 / 32_000))[None]
            tone = av.AudioFrame.from_ndarray(wave.astype(np.int16), "s16", "mono")
            tone.sample_rate, tone.pts = 32_000, 0
            file.mux(sound.encode(tone) + sound.encode())
        for number, tick in enumerate(ticks):
            frame = av.VideoFrame.from_ndarray(picture(number), "rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, RATE)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.mts"])
def test_frames_have_their_own_times_from_zero(tmp_path, name):
    ticks = np.array([5, 6, 7, 12, 13, 40, 41, 42])
    frames = list(Video(write(tmp_path / name, ticks=ticks.tolist())))
    assert [frame.time for frame in frames] == pytest.approx((ticks - 5) / RATE)
    assert [number_of(frame.image) for frame in frames] == [frame.number for frame in frames] == [*range(8)]


def test_time_goes_on_where_two_recordings_were_joined(tmp_path):
    (joined := tmp_path / "joined.mts").write_bytes(write(tmp_path / "a.mts").read_bytes() * 2)
    assert [frame.time for frame in Video(joined)] == pytest.approx(np.arange(120) / RATE)


def test_pixels_become_square(tmp_path):
    image = next(iter(Video(write(tmp_path / "wide.mp4", aspect=Fraction(2))))).image
    assert image.shape == (48, 128, 3) and image[8, 28, 0] > 200 > image[8, 36, 0]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_frames_are_turned_as_a_player_turns_them(tmp_path, quarters, mirrored):
    path = write(tmp_path / "phone.mp4", ticks=[0], degrees=90 * quarters, hflip=mirrored)
    expected = np.rot90(picture(0), quarters)[:, :: -1 if mirrored else 1]
    assert np.abs(next(iter(Video(path))).image - expected.astype(int)).mean() < 15


@pytest.mark.parametrize(("name", "codec"), [("a.avi", "mjpeg"), ("a.mp4", "libx264"), ("a.mkv", "mpeg4")])
def test_a_damaged_frame_is_skipped_and_named_and_the_others_keep_their_numbers(tmp_path, name, codec):
    whole = write(path := tmp_path / name, codec).read_bytes()
    with av.open(path) as file:
        (packet,) = (
            bytes(each) for each in file.demux() if each.pts and each.pts * each.time_base * RATE == 29
        )
    start = whole.rindex(packet)
    path.write_bytes(whole[:start] + b"\xaa" * len(packet) + whole[start + len(packet) :])
    frames = list(source := Video(path))
    assert [frame.number for frame in frames] == [*range(29), *range(30, 60)]
    assert source.damage == "frame 29 is damaged, and was skipped"


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [("a.avi", "mjpeg", None), ("a.mkv", "mjpeg", None), ("a.mp4", "libx264", {"movflags": "+faststart"})],
)
def test_a_cut_file_breaks_off_after_its_frames(tmp_path, name, codec, options):
    whole = write(path := tmp_path / name, codec, options=options).read_bytes()
    path.write_bytes(whole[: len(whole) * 2 // 3])
    frames = []
    with pytest.raises(ValueError, match="breaks off after"):
        frames.extend(Video(path))
    assert 10 < len(frames) < 60


def test_longer_sound_and_a_held_last_frame_are_no_break(tmp_path):
    first, *others = (Image.fromarray(picture(number)) for number in range(3))
    first.save(tmp_path / "held.gif", append_images=others, duration=[100, 100, 5000])
    assert [frame.time for frame in Video(tmp_path / "held.gif")] == pytest.approx([0, 0.1, 0.2])
    for name in "a.mkv", "a.mov":
        assert len(list(Video(write(tmp_path / name, seconds_of_sound=6)))) == 60


def test_a_recording_is_h264_with_the_times_and_the_sound(tmp_path):
    source = Video(write(tmp_path / "a.mkv", ticks=[0, 1, 2, 20, 21], seconds_of_sound=2), sound=True)
    with video_writer(path := tmp_path / "out/a.mp4", source.rate, source) as record:
        for frame in source:
            record(frame.image[:47, :63], frame.time)
    frames = list(Video(path))
    assert [frame.time for frame in frames] == pytest.approx([0, 0.04, 0.08, 0.8, 0.84])
    assert np.abs(frames[0].image[4, 4] - [255, 0, 0]).max() < 20
    with av.open(path) as file:
        pictures, sound = (stream.cctx for stream in file.streams)
        assert (pictures.name, pictures.pix_fmt, sound.name) == ("h264", "yuv420p", "aac")
        wave = np.hstack([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
    seconds = len(wave) / 48_000
    assert seconds == pytest.approx(2, abs=0.1)
    assert np.abs(np.fft.rfft(wave)).argmax() / seconds == pytest.approx(440, abs=2)
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")  # it plays while it loads


def test_a_stream_is_read_by_its_url(tmp_path):
    write(tmp_path / "a.mts")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert len(list(Video(f"http://127.0.0.1:{server.server_port}/a.mts"))) == 60
            with pytest.raises(ValueError, match=r"cannot be opened.*404"):
                Video(f"http://127.0.0.1:{server.server_port}/b.mts")
        finally:
            server.shutdown()


def test_a_silent_stream_is_given_up(monkeypatch):
    monkeypatch.setattr(video, "TIMEOUT", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(ValueError, match="no data for"):
        Video(f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_a_streams_name_holds_no_secret():
    source = Source.of(url := "rtsp://admin:p@ss@127.0.0.1:554/door/1?token=abc")
    assert source == ("rtsp://127.0.0.1:554/door/1", "127.0.0.1_554_door_1", url) and source.place == url


def test_reading_ahead_keeps_the_order_passes_errors_on_and_stops_when_closed():
    made = []

    def items():
        for number in range(100):
            made.append(number)
            yield number
        raise ValueError("the end")

    reader = read_ahead(items(), 3)
    assert next(reader) == 0
    reader.close()
    assert len(made) <= 4
    taken = []
    with pytest.raises(ValueError, match="the end"):
        taken.extend(read_ahead(items(), 3))
    assert taken == [*range(100)]


def test_heic_is_read_upright_and_a_cut_one_is_named():
    data = Path(__file__).with_name("turned.heic").read_bytes()  # red at the top left, turned clockwise
    image = images.decode(data)
    assert image.shape == (96, 64, 3) and image[5, -5, 0] > 200 > image[5, 5, 0]
    with pytest.raises(ValueError, match=r"not an image|damaged"):
        images.decode(data[:-40])


@pytest.mark.parametrize("bits", [10, 12, 16])
def test_hot_pixels_do_not_set_the_scale_of_a_deep_image(bits):
    grey = np.tile(np.arange(256, dtype=np.uint16), (40, 1)) << (bits - 8)
    grey[5, 5] = grey[20:22, 20:22] = grey[:, 100] = 65535
    Image.fromarray(grey).save(file := io.BytesIO(), "png")
    row = images.decode(file.getvalue())[10, :, 0]
    assert row.tolist() == [*range(100), 255, *range(101, 256)]
