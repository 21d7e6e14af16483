"""Find the faces of one picture. MTCNN proposes them, and a self-framing network has its say."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from headpose.geometry import single
from headpose.geometry.camera import fov_fault
from headpose.geometry.crop import Window
from headpose.geometry.face import head_box
from headpose.inference import framing
from headpose.inference.framing import apart
from headpose.inference.mtcnn import FOUND, MTCNN, NESTED, distinct
from headpose.inference.refinement import PoseReader, Sighting

DOUBTFUL, LIKELY, SURE = 0.2, 0.9, 0.99  # MTCNN's scores
PRESENT = 0.5
NEAR = 0.35  # face sizes within which the two networks mean the same face
CLOSE_ENOUGH = 0.12  # face sizes by which a window may be off, and not be worth another look
TURNED_SHARE = 1 / 8  # of the shorter side: the smallest face that is looked for lying down
TURNED_PIXELS = 40  # of such a face, in the copy that is searched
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
        return self.with_turned(image, self.confirm(image, self.upright(image, smallest)), smallest)

    def main_face(self, image: np.ndarray, cropped: bool) -> list[Face]:
        """Return the largest face, if any. Of a cropped face that MTCNN misses, the image is the box."""
        searches = list(framing.largest_first(image, cropped, self.min_face))
        for smallest, enough in searches:
            faces = self.confirm(image, self.upright(image, smallest))
            if any(face.sighting.window.size > enough for face in faces):
                break
        faces = self.with_turned(image, faces, searches[-1][0])
        if cropped and not faces:
            (face,) = self.in_boxes([(image, framing.whole(image))])
            is_framed = face.sighting.landmarks is not None and face.confidence > PRESENT
            return [Face.of(face.sighting, face.confidence) if is_framed else face]
        return sorted(faces, key=lambda face: face.sighting.window.size)[-1:]

    def in_boxes(self, boxes: Sequence[tuple[np.ndarray, np.ndarray]]) -> list[Face]:
        """Read the head in each pair of an image and a box, which stays as given."""
        views = [(image, Window.of(box)) for image, box in boxes]
        faces = []
        for (image, box), seen in zip(boxes, self.reader.refine(views, self.fov), strict=True):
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
            copy, turn = cv2.rotate(image, code), quarters * math.pi / 2
            back = Window(0, 0, 1, turn).rotation[:2, :2] * zoom
            for (x, y, size, lean), score in self.upright(copy, smallest):
                x, y = (
                    back @ [x - copy.shape[1] / 2, y - copy.shape[0] / 2] + [width / 2, height / 2]
                ).tolist()
                if score > LIKELY:
                    candidates.append(Candidate(Window(x, y, size * zoom, turn + lean), score))
        return candidates

    def with_turned(self, image: np.ndarray, faces: list[Face], smallest: float) -> list[Face]:
        """Only a picture with no sure face of some size pays for the search of its turned copies.

        MTCNN takes many a face that hangs upside down for a less sure upright one, so those may be replaced.
        """
        floor = TURNED_SHARE * min(image.shape[:2])
        if any(face.confidence > SURE and face.sighting.window.size > floor / 2 for face in faces):
            return faces
        likely = [0.6 * face.sighting.window.size for face in faces if face.confidence > LIKELY]
        turned = self.confirm(image, self.turned(image, max(smallest, floor, *likely)))
        return best_of(faces + turned, overlap=0.4) if turned else faces

    def confirm(self, image: np.ndarray, candidates: list[Candidate]) -> list[Face]:
        """Read the candidates in the region, and return those that are faces, the surest first."""
        places = np.reshape([(*each.window[:2], 0, 0) for each in candidates], (-1, 4))
        inside = framing.in_region(places, image, self.region)
        candidates = [each for each, wanted in zip(candidates, inside, strict=True) if wanted]
        return best_of([face for face in self.read(image, candidates) if face.confidence > FOUND])

    def read(self, image: np.ndarray, candidates: Sequence[Candidate]) -> list[Face]:
        """Read each candidate's pose. Where the network frames something else, MTCNN's window stays."""
        views = [(image, self.first_window(each.window)) for each in candidates]
        sightings, faces = self.reader.refine(views, self.fov, CLOSE_ENOUGH, looks=2), []
        for (_, window), (_, score), seen in zip(views, candidates, sightings, strict=True):
            if apart(window, seen.window) > NEAR:
                seen = seen._replace(window=window, landmarks=None)
            faces.append(Face.of(seen, score))
        return faces

    def first_window(self, window: Window) -> Window:
        """A network that does not frame itself has learnt from crops along the image's axes."""
        if self.reader.graph.frames_itself:
            return window
        return window._replace(turn=round(window.turn / (math.pi / 2)) * math.pi / 2)


def best_of(faces: list[Face], overlap: float = NESTED) -> list[Face]:
    """Keep the surest of the faces in each place."""
    if len(faces) < 2:
        return faces
    boxes, confidences = np.array([face.box for face in faces]), np.array([face.confidence for face in faces])
    return [faces[index] for index in distinct(boxes, confidences, overlap)]
