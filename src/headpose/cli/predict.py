"""`headpose predict`. It needs only NumPy, ONNX Runtime, OpenCV, Pillow, tqdm and, for video, PyAV."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2

from headpose.errors import HeadposeError, UsageError, cause
from headpose.geometry.camera import fov_fault
from headpose.geometry.convention import Convention
from headpose.inference.arrays import as_rgb
from headpose.inference.card import Card
from headpose.inference.estimator import Estimator
from headpose.inference.output import Pending, Rows, drawing_path, drawn, pending, save_drawing
from headpose.inference.pose import Pose
from headpose.inference.sources import GivenBoxes, Source, list_sources
from headpose.registry.uris import kept_model_folder
from headpose.storage.parallel import in_threads
from headpose.storage.progress import progress

log = logging.getLogger(__name__)


def predict(
    model: str,
    inputs: list[str],
    out: Path | None,
    json: bool,
    draw: Path | None,
    boxes: Path | None,
    as_labelled: bool,
    smooth: bool,
    **options: Any,
) -> None:
    if (boxes or options["cropped"]) and (options["region"] or options["min_face"]):
        raise UsageError(
            "--region and --min-face steer the search for faces. Drop them, or --boxes or --cropped."
        )
    if options["fov"] is not None and (fault := fov_fault(options["fov"])):
        raise UsageError(f"--fov {options['fov']:g}: {fault}.")
    sources, cores = list_sources(inputs, draw), cv2.getNumberOfCPUs()
    if all(source.is_absent for source in sources):
        raise HeadposeError("\n".join(f"{source.name}: no such file" for source in sources))
    drawings = {source: drawing_path(source, draw) for source in sources} if draw else {}
    refuse_to_overwrite([*drawings.values(), *filter(None, [out])], sources, boxes)
    cv2.setNumThreads(1)  # its calls are small, and every core has other work
    with kept_model_folder(model) as folder:
        # Many images are quickest with a core each.
        estimator = Estimator(folder, threads=1 if sum(each.is_image for each in sources) >= 2 * cores else 0)
    if options["main_face"] and not options["region"]:
        options["region"] = camera(estimator.card, "region")
    given = GivenBoxes(boxes, sources) if boxes else None
    convention = Convention(**camera(estimator.card, "angles")) if as_labelled else None

    failed, unread, absent = 0, 0, any(source.is_absent for source in sources)
    with pending(out) if out else nullcontext(Pending(sys.stdout)) as output:
        rows = Rows(output.file, json or (out is not None and out.suffix.lower() == ".jsonl"), convention)
        run = Run(estimator, options, smooth, given, rows, drawings)
        for are_images, group in groupby(sources, lambda source: source.is_image):
            for source, error in (run.images if are_images else run.videos)(list(group)):
                log.error(f"{source.name}: {cause(error)}")
                failed += 1
                unread += not isinstance(error, Blemish)
        output.worth_keeping = rows.count > 0
        output.finished = not absent and unread < len(sources)
    log.info(f"{rows.count:,} rows from {len(sources) - unread:,} of {len(sources):,} inputs.")
    if failed:
        raise HeadposeError(f"{failed:,} of the inputs could not be read whole. They are named above.")


def camera(card: Card, key: str) -> Any:
    """Return the region or the angles that the training data declared."""
    first, *others = (each[key] for each in card.cameras)
    if any(other != first for other in others):
        raise UsageError(
            f"The model's training sets declare different `{key}`, so there is no one to follow."
        )
    return first


def refuse_to_overwrite(outputs: Sequence[Path], sources: Sequence[Source], boxes: Path | None) -> None:
    inputs = {Path(source.name).resolve() for source in sources} | {boxes and boxes.resolve()}
    if clash := next((path for path in outputs if path.resolve() in inputs), None):
        raise UsageError(f"{clash} is an input, and would be overwritten. Choose another --out or --draw.")


class Blemish(Exception):
    """An input was read to its end, but not all of it could be used."""


Failures = Iterator[tuple[Source, Exception]]


@dataclass(frozen=True)
class Run:
    """Writes the rows and drawings of sources, and yields those that it could not read."""

    estimator: Estimator
    options: dict[str, Any]  # of the estimator
    smooth: bool
    boxes: GivenBoxes | None
    rows: Rows
    drawings: dict[Source, Path]

    def images(self, sources: list[Source]) -> Failures:
        cores = cv2.getNumberOfCPUs()
        with progress("predict", len(sources), "images") as bar:
            for source, outcome in zip(
                sources, in_threads(self.image, sources, cores, 4 * cores), strict=True
            ):
                if isinstance(outcome, Exception):
                    yield source, outcome
                else:
                    self.rows.write(source, outcome)
                bar.update()

    def image(self, source: Source) -> list[Pose] | Exception:
        try:
            image = as_rgb(source.name, None)
            boxes = self.boxes(source, 0, image.shape) if self.boxes else None
            poses = self.estimator(image, color="rgb", boxes=boxes, **self.options)
        except (ValueError, OSError) as error:
            return error
        if self.drawings:
            save_drawing(image, poses, self.drawings[source])
        return poses

    def videos(self, sources: list[Source]) -> Failures:
        for source in sources:
            try:
                if damage := self.video(source):
                    yield source, Blemish(damage)
            except ValueError as error:
                yield source, error

    def video(self, source: Source) -> str | None:
        from headpose.inference.recording import video_writer  # photos do without PyAV
        from headpose.inference.video import open_video

        tracker, given = self.estimator.tracker(smooth=self.smooth, **self.options), self.boxes
        boxes = (lambda frame: given(source, frame.number, frame.image.shape)) if given else None
        with ExitStack() as stack:
            video = stack.enter_context(closing(open_video(source.place, sound=bool(self.drawings))))
            bar = stack.enter_context(progress(source.label, video.length or None, "frames"))
            if self.drawings:
                record = stack.enter_context(
                    video_writer(self.drawings[source], video.rate, video if video.audio else None)
                )
            if video.live:  # Ctrl-C is how a camera ends
                stack.enter_context(suppress(KeyboardInterrupt))
            for frame in stack.enter_context(closing(tracker.play(video, boxes))):
                self.rows.write(source, frame.poses, frame.number, frame.time)
                if self.drawings:
                    record(drawn(frame.image, frame.poses), frame.time)
                bar.update()
        return video.damage
