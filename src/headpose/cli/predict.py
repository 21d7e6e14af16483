"""`headpose predict`. It needs only NumPy, ONNX Runtime, OpenCV, Pillow and tqdm."""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, nullcontext, suppress
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2

from headpose.errors import HeadposeError, UsageError, cause
from headpose.geometry.convention import Convention
from headpose.inference.card import Card
from headpose.inference.estimator import Estimator
from headpose.inference.output import Pending, Rows, drawing_path, drawn, pending, save_drawing
from headpose.inference.predictor import Poses, Predictor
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
    **options: Any,
) -> None:
    if (boxes or options["cropped"]) and (options["region"] or options["min_face"]):
        raise UsageError(
            "--region and --min-face steer the search for faces. Drop them, or --boxes or --cropped."
        )
    sources, cores = list_sources(inputs, draw), cv2.getNumberOfCPUs()
    if all(source.is_absent for source in sources):
        raise HeadposeError("\n".join(f"{source.name}: no such file" for source in sources))
    drawings = {source: drawing_path(source, draw) for source in sources} if draw else {}
    refuse_to_overwrite([*drawings.values(), *filter(None, [out])], sources, boxes)
    with kept_model_folder(model) as folder:
        # Many images are quickest with a core each.
        estimator = Estimator(folder, threads=1 if sum(each.is_image for each in sources) >= 2 * cores else 0)
    if options["main_face"] and not options["region"]:
        options["region"] = camera(estimator.card, "region")
    predictor = Predictor(estimator, GivenBoxes(boxes, sources) if boxes else None, **options)
    convention = Convention(**camera(estimator.card, "angles")) if as_labelled else None

    failed, unread, absent = 0, 0, any(source.is_absent for source in sources)
    with pending(out) if out else nullcontext(Pending(sys.stdout)) as output:
        rows = Rows(output.file, json or (out is not None and out.suffix.lower() == ".jsonl"), convention)
        for are_images, group in groupby(sources, lambda source: source.is_image):
            run = write_images if are_images else write_videos
            for source, error in run(predictor, list(group), rows, drawings):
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


def write_images(
    predictor: Predictor, sources: list[Source], rows: Rows, drawings: dict[Source, Path]
) -> Failures:
    def work(source: Source) -> Poses | Exception:
        try:
            image, poses = predictor.image(source)
        except (ValueError, OSError) as error:
            return error
        if drawings:
            save_drawing(image, poses.values(), drawings[source])
        return poses

    cores = cv2.getNumberOfCPUs()
    with progress("predict", len(sources), "images") as bar:
        for source, outcome in zip(sources, in_threads(work, sources, cores, 4 * cores), strict=True):
            if isinstance(outcome, Exception):
                yield source, outcome
            else:
                rows.write(source, outcome)
            bar.update()


def write_videos(
    predictor: Predictor, sources: list[Source], rows: Rows, drawings: dict[Source, Path]
) -> Failures:
    from headpose.inference.recording import video_writer  # photos do without PyAV
    from headpose.inference.video import open_video

    for source in sources:
        try:
            with ExitStack() as stack:
                video = stack.enter_context(closing(open_video(source.place, sound=bool(drawings))))
                bar = stack.enter_context(progress(source.label, video.length or None, "frames"))
                if drawings:
                    record = stack.enter_context(
                        video_writer(drawings[source], video.rate, video.audio and video)
                    )
                if video.live:  # Ctrl-C is how a camera ends
                    stack.enter_context(suppress(KeyboardInterrupt))
                for frame, poses in stack.enter_context(closing(predictor.video(source, video))):
                    rows.write(source, poses, frame.number, frame.time)
                    if drawings:
                        record(drawn(frame.image, poses.values()), frame.time)
                    bar.update()
        except ValueError as error:
            yield source, error
        else:
            if video.damage:
                yield source, Blemish(video.damage)
