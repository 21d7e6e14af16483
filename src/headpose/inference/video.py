"""Read a video file, a stream or a camera frame by frame."""

import time
from collections import deque
from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import count
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from headpose.errors import cause
from headpose.inference.sources import is_url
from headpose.storage.images import MAX_PIXELS

USUAL_RATE = 30.0  # frames a second, where a source names none
TIMEOUT = 10.0  # seconds for which a stream may be silent
SLACK = 0.5  # seconds by which a whole file may end before its header says
NAMED = 5  # damaged frames
THREADED_FROM = 1280 * 720  # pixels; smaller frames cost more to share out than to decode


class Frame(NamedTuple):
    number: int
    time: float  # seconds from the first frame
    image: np.ndarray  # RGB, upright, with square pixels


class Webcam:
    """A camera by its number. Raises ValueError where there is none."""

    live, length, pixels, damage, audio = True, 0, 0, None, None

    def __init__(self, number: int) -> None:
        self.capture = cv2.VideoCapture(number)
        if not self.capture.isOpened():
            raise ValueError("no such camera")
        self.rate = usable_rate(self.capture.get(cv2.CAP_PROP_FPS))

    def __iter__(self) -> Iterator[Frame]:
        opened = None
        for number in count():
            found, image = self.capture.read()
            if not found:
                raise ValueError("the camera gives no more frames")
            now = time.monotonic()
            opened = opened or now
            yield Frame(number, now - opened, cv2.cvtColor(image, cv2.COLOR_BGR2RGB, image))

    def close(self) -> None:
        self.capture.release()


class Video:
    """A file, or a stream by its URL. Raises ValueError where it cannot be read, or breaks off.

    A damaged frame is skipped, but keeps its number.
    """

    def __init__(self, source: str | Path, sound: bool = False) -> None:
        """With `sound`, the audio stream's packets collect in `self.sound`, for a recording to take."""
        remote = is_url(str(source))
        if not (remote or Path(source).exists()):
            raise ValueError("no such file")
        try:
            self.container = av.open(str(source if remote else Path(source).absolute()), "r", timeout=TIMEOUT)
        except av.FFmpegError as error:
            raise ValueError(
                f"the stream cannot be opened: {reason(error)}"
                if remote
                else "not an image or a video that can be read"
            ) from None
        stream = self.container.streams.best("video")
        if not (isinstance(stream, av.VideoStream) and stream.cctx):
            self.close()
            raise ValueError("it holds no video that can be read")
        self.stream = stream
        self.audio = self.container.streams.best("audio") if sound else None
        self.sound = deque[av.Packet]()
        self.live = remote and not self.container.duration
        self.rate = usable_rate(float(self.stream.guessed_rate))
        self.length = self.stream.frames or round(self.promised * self.rate)  # an estimate; 0 if unknown
        self.pixels = self.stream.cctx.width * self.stream.cctx.height
        self.origin = 0.0  # the stream's time at the frames' time 0
        self.damaged, self.first_damaged = 0, list[int]()

    @property
    def promised(self) -> float:
        """The seconds that the header says it lasts. Of a cut AVI, FFmpeg reports only what is left."""
        if self.container.format.name == "avi":
            return self.stream.frames * float(self.stream.time_base)
        guessed = self.container.duration_estimation_method == "bitrate"
        return 0 if guessed else (self.container.duration or 0) / av.time_base

    @property
    def damage(self) -> str | None:
        """Name the frames that were skipped."""
        named = ", ".join(map(str, self.first_damaged))
        if self.damaged > 1:
            return f"{self.damaged:,} damaged frames were skipped: {named}" + ", …" * (self.damaged > NAMED)
        return f"frame {named} is damaged, and was skipped" if self.damaged else None

    def __iter__(self) -> Iterator[Frame]:
        display, moment = None, 0.0
        for number, picture in enumerate(self.pictures()):
            if picture is None:
                self.damaged += 1
                self.first_damaged += [number] * (self.damaged <= NAMED)
                continue
            stamp = picture.time
            if display is None:
                display = Display(picture, float(self.stream.sample_aspect_ratio) or 1)
                moment = number / self.rate
                self.origin = (stamp or 0) - moment
            elif stamp is not None and stamp - self.origin > moment:
                moment = stamp - self.origin
            else:  # it has no times, or they start again
                moment += 1 / self.rate
                self.origin = self.origin if stamp is None else stamp - moment
            yield Frame(number, moment, display(picture))
        if display is None:
            raise ValueError("the video has no frame that can be read")

    def pictures(self) -> Iterator[av.VideoFrame | None]:
        """Yield each picture in the order of display, and None for a damaged one."""
        decoder, lost = self.stream.cctx, list[int]()
        decoder.options = {"max_pixels": str(MAX_PIXELS)}
        # Threads that take a frame each would not tell which frame was damaged.
        decoder.thread_count = 0 if self.pixels >= THREADED_FROM else 1
        started = False
        for packet in self.packets():
            try:
                decoded = decoder.decode(packet)
            except av.FFmpegError:
                if started or packet.is_keyframe:  # a stream may be joined between two key frames
                    heappush(lost, packet.pts or packet.dts or 0)
                continue
            for picture in decoded:
                while lost and (picture.pts is None or lost[0] <= picture.pts):
                    heappop(lost)
                    yield None
                started = True
                yield None if picture.is_corrupt else picture
        yield from [None] * len(lost)

    def packets(self) -> Iterator[av.Packet]:
        """Yield the video's packets. All streams count towards its length, as sound may outlast it."""
        reached = 0.0
        try:
            for packet in self.container.demux():
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    reached = max(reached, (stamp + (packet.duration or 0)) * float(packet.time_base))
                if packet.stream is self.stream and (packet.size or stamp is None):  # else a repeated frame
                    yield packet
                elif packet.stream is self.audio:
                    self.sound.append(packet)
        except av.FFmpegError as error:
            raise ValueError(f"the video breaks off after {reached:.1f} s: {reason(error)}") from None
        if reached + SLACK + 1 / self.rate < self.promised:
            raise ValueError(f"the video breaks off after {reached:.1f} of {self.promised:.1f} s")

    def close(self) -> None:
        self.container.close()


class Display:
    """Turn decoded pictures into RGB as a player shows them, at the size of the first."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: float) -> None:
        self.size = max(round(first.width * pixel_aspect), 1), first.height
        if self.size[0] * self.size[1] > MAX_PIXELS:
            raise ValueError(f"its frames have more than {MAX_PIXELS // 10**6} megapixels")
        self.reformatter = VideoReformatter()
        matrix = first.side_data.get("DISPLAYMATRIX")
        a, b, _, c, d, *_ = np.frombuffer(matrix, np.int32).tolist() if matrix else (1, 0, 0, 0, 1)
        self.transposed = abs(b) > abs(a)  # a stored point (x, y) is shown at (ax + cy, bx + dy)
        across, down = (c, b) if self.transposed else (a, d)
        self.flip = {(True, False): 1, (False, True): 0, (True, True): -1}.get((across < 0, down < 0))

    def __call__(self, picture: av.VideoFrame) -> np.ndarray:
        image: np.ndarray = self.reformatter.reformat(picture, *self.size, "rgb24", threads=1).to_ndarray()
        image = cv2.transpose(image) if self.transposed else image
        return image if self.flip is None else cv2.flip(image, self.flip)


def open_video(source: str | Path | int, sound: bool = False) -> Video | Webcam:
    return Webcam(source) if isinstance(source, int) else Video(source, sound)


def usable_rate(rate: float) -> float:
    return rate if 0 < rate <= 1000 else USUAL_RATE


def reason(error: av.FFmpegError) -> str:
    return f"no data for {TIMEOUT:g} s" if isinstance(error, av.ExitError) else cause(error)
