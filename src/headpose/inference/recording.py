"""Write an MP4 file that browsers play: H.264, and AAC for the sound."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import VideoReformatter

from headpose.errors import cause
from headpose.inference.video import Video
from headpose.storage.files import atomically

TICKS = 90_000  # in a second of video
SAMPLES = 48_000  # in a second of sound
DRIFT = SAMPLES // 10  # by which sound may be off its time, before a gap is left or a part dropped
BT709 = 1  # FFmpeg's number for the colour space


@contextmanager
def video_writer(path: Path, rate: float, sound_of: Video | None = None) -> Iterator[Callable[..., None]]:
    """Yield a function that adds an RGB frame, at its time if given. The file gets its name once whole."""
    try:
        with (
            atomically(path) as partial,
            av.open(partial.absolute(), "w", "mp4", {"movflags": "+faststart"}) as file,
        ):
            pictures, sound = Pictures(file, rate), Sound(file, sound_of) if sound_of else None

            def write(image: np.ndarray, time: float | None = None) -> None:
                pictures.add(image, time)
                if sound:
                    sound.catch_up()

            yield write
            if pictures.tick is None:
                raise ValueError("there is no frame to write")
            if sound:
                sound.catch_up()
            for stream in file.streams:
                assert isinstance(stream, av.VideoStream | av.AudioStream)
                file.mux(stream.encode())
    except av.FFmpegError as error:
        raise OSError(f"{path} cannot be written ({cause(error)}). The disk may be full.") from None


class Pictures:
    def __init__(self, file: OutputContainer, rate: float) -> None:
        self.file, self.step, self.reformatter = file, round(TICKS / rate), VideoReformatter()
        # Without B-frames, an MP4's length is right however uneven its frames' times are.
        options = {"preset": "veryfast", "crf": "20", "bf": "0"}
        self.stream = file.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        self.tick: int | None = None

    def add(self, image: np.ndarray, time: float | None) -> None:
        encoder = self.stream.cctx
        if self.tick is None:
            encoder.height, encoder.width = (side + side % 2 for side in image.shape[:2])  # as H.264 needs
            encoder.pix_fmt, encoder.time_base = "yuv420p", Fraction(1, TICKS)
            encoder.colorspace = encoder.color_primaries = encoder.color_trc = BT709
            encoder.thread_type = "AUTO"
            self.tick = round((time or 0) * TICKS)
        else:
            self.tick = self.tick + self.step if time is None else max(round(time * TICKS), self.tick + 1)
        frame = self.reformatter.reformat(
            av.VideoFrame.from_ndarray(image, "rgb24"),
            encoder.width,
            encoder.height,
            "yuv420p",
            dst_colorspace="ITU709",
            dst_color_range="MPEG",
        )
        frame.pts, frame.time_base, frame.duration = self.tick, encoder.time_base, self.step
        self.file.mux(self.stream.encode(frame))


class Sound:
    def __init__(self, file: OutputContainer, source: Video) -> None:
        self.file, self.source, self.sample = file, source, 0
        self.stream = file.add_stream("aac", SAMPLES, {"aac_coder": "fast"}, layout="stereo")
        self.resamplers: dict[tuple, av.AudioResampler] = {}  # a broadcast changes its format on the way

    def catch_up(self) -> None:
        """Add the sound that the source has read so far."""
        while self.source.sound:
            decoded = []
            with suppress(av.FFmpegError):  # damaged sound is a gap
                decoded = self.source.sound.popleft().decode()
            for frame in decoded:
                self.add(frame)

    def add(self, frame: av.AudioFrame) -> None:
        due = self.sample if frame.time is None else round((frame.time - self.source.origin) * SAMPLES)
        if due < 0 or due < self.sample - DRIFT:
            return
        if due > self.sample + DRIFT or not self.sample:
            self.sample = due
        if (kind := (frame.format.name, frame.layout.name, frame.rate)) not in self.resamplers:
            self.resamplers[kind] = av.AudioResampler("fltp", "stereo", SAMPLES)
        for part in self.resamplers[kind].resample(frame):
            part.pts, part.time_base = self.sample, Fraction(1, SAMPLES)
            self.sample += part.samples
            self.file.mux(self.stream.encode(part))
