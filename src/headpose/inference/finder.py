"""Find the faces of one picture. MTCNN proposes them, and a self-framing network has its say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from headpose.geometry import single
from headpose.geometry.camera import fov_fault
from headpose.geometry.crop import View, Window
from headpose.geometry.face import head_box
from headpose.inference import framing, pixels
from headpose.inference.framing import apart
from headpose.inference.mtcnn import FOUND, MTCNN, NESTED, SETTLED, distinct
from headpose.inference.refinement import CLEAR, Care, PoseReader, Sighting

DOUBTFUL, LIKELY, SURE = 0.2, 0.9, 0.99  # MTCNN's scores
PRESENT, EVIDENT = 0.5, 0.998  # the pose network's
AGREED = 180  # the product of the two networks' odds from which a doubtful candidate is a face
NEAR = 0.35  # face sizes within which the two networks mean the same face
LARGE = 64  # pixels of a face that has the detail to repay more looks
LEAN = 0.5  # radians. MTCNN takes a turned head for a leaning one, so less than this is ignored.
TURNED_SHARE = 1 / 8  # of the shorter side: the smallest face that is looked for lying down
TURNED_PIXELS = 40  # of such a face, in the copy that is searched
GUESSED_SHARE, GUESSES = 1 / 5, 3  # likewise for a face that MTCNN can only guess at, and how many are tried
QUARTER = math.pi / 2
QUARTERS = {1: cv2.ROTATE_90_COUNTERCLOCKWISE, 2: cv2.ROTATE_180, 3: cv2.ROTATE_90_CLOCKWISE}


class Candidate(NamedTuple):
    window: Window
    score: float  # MTCNN's


class Face(NamedTuple):
    sighting: Sighting
    box: Sequence[float]
    confidence: float

    @classmethod
    def of(cls, seen: Sighting, confidence: float) -> "Face":
        if seen.landmarks is None:
            x, y, size, _ = seen.window
            return cls(seen, (x - size / 2, y - size / 2, size, size), confidence)
        if seen.facing < 0:
            return cls(seen, head_box(seen.landmarks, seen.aspect).tolist(), confidence)
        return cls(seen, single.bounds(seen.landmarks), confidence)

    def outdoes(self, other: "Face") -> bool:
        is_clearer = self.sighting.expected_error < other.sighting.expected_error
        is_surer = self.confidence > min(other.confidence, SURE)
        return is_clearer and is_surer and (self.sighting.landmarks is not None or other.confidence < LIKELY)


@dataclass(frozen=True)
class Finder:
    reader: PoseReader
    detector: MTCNN
    fov: float | None = None
    region: framing.Region | None = None
    min_face: float | None = None

    def __post_init__(self) -> None:
        if self.fov is not None and (fault := fov_fault(self.fov)):
            raise ValueError(f"fov is {self.fov}: {fault}.")
        if self.min_face is not None and not self.min_face > 0:
            raise ValueError(f"min_face is {self.min_face}. Give a positive number of pixels.")
        if self.region is not None and not (len(self.region) == 4 and all(0 <= x <= 1 for x in self.region)):
            raise ValueError(f"region is {self.region}. Give x, y, width and height, each from 0 to 1.")

    def all_faces(self, image: np.ndarray) -> list[Face]:
        smallest = self.min_face or framing.smallest_face(image)
        faces = self.with_turned(image, self.confirm(image, self.upright(image, smallest)), smallest)
        return self.with_guessed(image, faces, smallest)

    def main_face(self, image: np.ndarray, cropped: bool) -> list[Face]:
        """Return the largest face, if any. Of a cropped face that MTCNN misses, the image is the box."""
        searches = list(framing.largest_first(image, cropped, self.min_face))
        for smallest, enough in searches:
            faces = self.confirm(image, self.upright(image, smallest))
            if any(face.sighting.window.size > enough for face in faces):
                break
        faces = self.with_turned(image, faces, searches[-1][0])
        if not cropped:
            faces = self.with_guessed(image, faces, searches[-1][0])
        elif not faces:
            (face,) = self.in_boxes([(image, framing.whole(image))])
            is_framed = face.sighting.landmarks is not None and face.confidence > PRESENT
            return [Face.of(face.sighting, face.confidence) if is_framed else face]
        return sorted(faces, key=lambda face: face.sighting.window.size)[-1:]

    def in_boxes(self, boxes: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[Face]:
        """Read the head in each pair of an image and a box, which stays as given."""
        views = [(image, Window.of(box)) for image, box in boxes]
        faces = []
        for (image, box), seen in zip(boxes, self.reader.from_boxes(views, self.fov), strict=True):
            confidence = seen.presence
            if seen.landmarks is None:
                ((_, confidence),) = framing.checked(self.detector, image, [seen.window])
            faces.append(Face(seen, box.tolist(), confidence))
        return faces

    def upright(self, image: np.ndarray, smallest: float) -> list[Candidate]:
        found = framing.detect(
            self.detector, image, smallest, DOUBTFUL if self.reader.graph.frames_itself else FOUND
        )
        return list(map(Candidate, framing.face_windows(found), found.scores.tolist()))

    def turned(self, image: np.ndarray, smallest: float) -> list[Candidate]:
        """Search for large faces that lie down or hang upside down."""
        (height, width), candidates = image.shape[:2], []
        while smallest >= 2 * TURNED_PIXELS and min(image.shape[:2]) > 1:
            image, smallest = cv2.resize(image, None, fx=0.5, fy=0.5), smallest / 2
        zoom = width / image.shape[1]
        for quarters, code in QUARTERS.items():
            copy, turn = cv2.rotate(image, code), quarters * QUARTER
            back = Window(0, 0, 1, turn).rotation[:2, :2] * zoom
            for (x, y, size, lean), score in self.upright(copy, smallest):
                x, y = (
                    back @ [x - copy.shape[1] / 2, y - copy.shape[0] / 2] + [width / 2, height / 2]
                ).tolist()
                if score > LIKELY:
                    candidates.append(Candidate(Window(x, y, size * zoom, turn + lean), score))
        return candidates

    def with_turned(self, image: np.ndarray, faces: list[Face], smallest: float) -> list[Face]:
        """Only a picture with few sure faces, and small ones, pays for the search of its turned copies.

        MTCNN takes many a face that hangs upside down for an upright one, and the reverse. So a turned face
        replaces another only if both networks prefer it.
        """
        floor = TURNED_SHARE * min(image.shape[:2])
        if sum(face.sighting.window.size for face in faces if self.is_sure(face)) > floor / 2:
            return faces
        likely = [0.6 * face.sighting.window.size for face in faces if face.confidence > LIKELY]
        for new in self.confirm(image, self.turned(image, max(smallest, floor, *likely))):
            rivals = [face for face in faces if len(best_of([face, new], overlap=0.25)) == 1]
            if (new.sighting.is_clear or new.confidence > SURE) and all(map(new.outdoes, rivals)):
                faces = [face for face in faces if not any(face is rival for rival in rivals)] + [new]
        return best_of(faces)

    def is_sure(self, face: Face) -> bool:
        """MTCNN alone may be sure of a face that it has the wrong way up."""
        is_unclear = self.reader.graph.frames_itself and face.sighting.expected_error > CLEAR
        return face.confidence > SURE and not is_unclear

    def with_guessed(self, image: np.ndarray, faces: list[Face], smallest: float) -> list[Face]:
        """Where no large face is found, a network that frames itself follows up MTCNN's best guesses."""
        floor = max(GUESSED_SHARE * min(image.shape[:2]), smallest)
        is_found = any(self.is_sure(face) or face.sighting.window.size > floor for face in faces)
        if is_found or not self.reader.graph.frames_itself:
            return faces
        boxes = self.detector.guess(pixels.lit(image), floor, GUESSES).tolist()
        sightings = self.reader.refine([(image, Window.of(box)) for box in boxes])
        windows = [seen.window for seen in sightings if seen.presence > EVIDENT]
        scores = [score for _, score in framing.checked(self.detector, image, windows)]
        return best_of(faces + self.confirm(image, list(map(Candidate, windows, scores))))

    def confirm(self, image: np.ndarray, candidates: list[Candidate]) -> list[Face]:
        """Read the candidates in the region, and return those that are faces, the surest first."""
        places = np.reshape([(*each.window[:2], 0, 0) for each in candidates], (-1, 4))
        inside = framing.in_region(places, image, self.region)
        candidates = [each for each, wanted in zip(candidates, inside, strict=True) if wanted]
        first = self.reader.look(self.views(image, candidates), self.fov)
        faces = [pair for pair in zip(candidates, first, strict=True) if is_face(*pair)]
        return best_of(self.read(image, *zip(*faces, strict=True))) if faces else []

    def read(
        self, image: np.ndarray, candidates: Sequence[Candidate], first: Sequence[Sighting] | None = None
    ) -> list[Face]:
        """Read each candidate's pose. Where the network frames something else, MTCNN's window stays."""
        views, faces = self.views(image, candidates), []
        sightings = self.reader.refine(views, self.fov, care_by_size, first)
        for (_, window), (_, score), seen in zip(views, candidates, sightings, strict=True):
            if apart(window, seen.window) > NEAR:
                seen = seen._replace(window=window, landmarks=None, spread=1.0)
            faces.append(Face.of(seen, score))
        return faces

    def views(self, image: np.ndarray, candidates: Sequence[Candidate]) -> list[View]:
        """A network that does not frame itself has learnt from crops along the image's axes."""
        views = []
        for window, _ in candidates:
            square = round(window.turn / QUARTER) * QUARTER
            leans = self.reader.graph.frames_itself and abs(window.turn - square) > LEAN
            views.append((image, window if leans else window._replace(turn=square)))
        return views


def care_by_size(window: Window) -> Care:
    return Care(settled=0, looks=3) if window.size > LARGE else Care(settled=0.12, looks=2)


def is_face(candidate: Candidate, seen: Sighting) -> bool:
    """Where MTCNN is in doubt, a network that frames itself has an equal say."""
    score, presence = candidate.score, seen.presence
    return score > SETTLED or score * presence > AGREED * (1 - score) * (1 - presence)


def best_of(faces: list[Face], overlap: float = NESTED) -> list[Face]:
    """Keep the surest of the faces in each place."""
    if len(faces) < 2:
        return faces
    boxes, confidences = np.array([face.box for face in faces]), np.array([face.confidence for face in faces])
    return [faces[index] for index in distinct(boxes, confidences, overlap)]
