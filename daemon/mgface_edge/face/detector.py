"""Finds faces and their landmarks, with YuNet."""

from collections.abc import Sequence
from functools import lru_cache, partial

import cv2
import numpy as np

from mgface_edge.domain import Face, Floats, Image
from mgface_edge.face.align import as_complex, as_points, warp
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.runtime import Model

STRIDES_PX = (8, 16, 32)
LEAST_CONFIDENCE = 0.5
# An upright face scores about 0.92, and one that lies on its side up to 0.86.
SURE_CONFIDENCE = 0.88
TURN_MUST_WIN_BY = 0.04
MOST_OVERLAP = 0.3
NEAR_SIDE_PX = 128
NEAR_FACE_PX = 72
# A photo is searched at each of these sizes and quarter turns, until a face is sure.
PHOTO_SEARCHES = ((128, 0), (256, 0), (640, 0), (256, 1), (256, 3), (256, 2))
# The smallest search counts only if its largest face is so large that no rival to that face can have been missed.
LEAST_FIRST_FACE_PX = 32
MOST_FACES_IN_PHOTO = 8
# A face this much smaller than the largest is a bystander, even in the middle.
BYSTANDER_SIZE_RATIO = 0.6


class Detector:
    def __init__(self, bundle: Bundle) -> None:
        self._model = lru_cache(maxsize=8)(partial(Model, bundle.files["detector"]))
        self._near_model = Model(bundle.files["landmarks"])

    def detect(self, image: Image, longest_side_px: int = 320) -> list[Face]:
        """Every face in the picture, which is first shrunk to `longest_side_px`."""
        height, width = image.shape[:2]
        scale = min(1, longest_side_px / max(height, width))
        size = max(1, round(width * scale)), max(1, round(height * scale))
        small = _shrink(image, size)
        padded = cv2.copyMakeBorder(small, 0, -size[1] % 32, 0, -size[0] % 32, cv2.BORDER_CONSTANT)
        found = _anchors(self._model(padded.shape[:2]).run(padded))
        found[:, 1:] /= scale
        boxes = np.hstack([found[:, 1:3] - found[:, 3:5] / 2, found[:, 3:5]]).tolist()
        return [
            _face(found[row]) for row in cv2.dnn.NMSBoxes(boxes, found[:, 0].tolist(), LEAST_CONFIDENCE, MOST_OVERLAP)
        ]

    def detect_near(self, image: Image, face: Face) -> Face | None:
        """The same face again, seen upright and at one size, which makes its landmarks steadier."""
        points = as_complex(face.landmarks)
        across = points[1] - points[0] - 1j * (points[3] + points[4] - points[0] - points[1]) / 2
        turn = complex(NEAR_FACE_PX / max(face.size_px, 1) * np.exp(-1j * np.angle(across)))
        shift = NEAR_SIDE_PX / 2 * (1 + 1j) - turn * complex(*face.centre)
        found = _anchors(self._near_model.run(warp(image, turn, shift, NEAR_SIDE_PX)))
        centres = as_complex(found[:, 1:3])
        offsets = abs(centres - NEAR_SIDE_PX / 2 * (1 + 1j))
        if not len(found) or offsets.min() > NEAR_FACE_PX / 2:
            return None
        same = found[abs(centres - centres[offsets.argmin()]) < NEAR_FACE_PX / 6]
        mean = np.average(same, axis=0, weights=same[:, 0] ** 4)
        centre, size, *landmarks = as_complex(mean[1:].reshape(-1, 2))
        placed = np.array([(centre - shift) / turn, size / abs(turn), *(np.array(landmarks) - shift) / turn])
        return _face(np.append(same[:, 0].max(), as_points(placed)))

    def find_in_photo(self, image: Image) -> list[Face]:
        """The faces of a still photo of any size. Other sizes and quarter turns are tried until one is sure."""
        best: list[Face] = []
        for side_px, quarters in PHOTO_SEARCHES:
            rough = sorted(self._detect_turned(image, side_px, quarters), key=lambda face: -face.size_px)
            largest_px = rough[0].size_px * side_px / max(image.shape[:2]) if rough else 0
            if side_px == PHOTO_SEARCHES[0][0] and largest_px < LEAST_FIRST_FACE_PX:
                continue
            faces = [near for face in rough[:MOST_FACES_IN_PHOTO] if (near := self.detect_near(image, face))]
            if _confidence(faces) > _confidence(best) + (TURN_MUST_WIN_BY if quarters else 0):
                best = faces
            if _confidence(best) >= SURE_CONFIDENCE:
                break
        return best

    def _detect_turned(self, image: Image, side_px: int, quarters: int) -> list[Face]:
        if not quarters:
            return self.detect(image, side_px)
        turned = np.ascontiguousarray(np.rot90(image, quarters))
        middle, turned_middle = (complex(*picture.shape[1::-1]) / 2 for picture in (image, turned))
        faces = []
        for face in self.detect(turned, side_px):
            points = as_points(
                (as_complex(np.vstack([face.centre, face.landmarks])) - turned_middle) * 1j**quarters + middle
            )
            faces.append(_face(np.r_[face.confidence, points[0], face.box[2:], points[1:].ravel()]))
        return faces


def _anchors(grids: list[Floats]) -> Floats:
    """A row for each cell that sees a face: confidence, centre, size, five landmarks."""
    rows = [np.zeros((0, 15))]
    for stride, grid in zip(STRIDES_PX, grids, strict=True):
        squared = grid[0, :, :, 0] * grid[0, :, :, 1]
        down, across = np.nonzero(squared >= LEAST_CONFIDENCE**2)
        if not len(down):
            continue
        pairs = grid[0, down, across, 2:].reshape(-1, 7, 2)
        placed = pairs + np.stack([across, down], axis=-1)[:, None]
        placed[:, 1] = np.exp(pairs[:, 1])
        rows.append(np.column_stack([np.sqrt(squared[down, across]), stride * placed.reshape(-1, 14)]))
    return np.concatenate(rows)


def main_face(faces: Sequence[Face], image: Image) -> Face | None:
    """The central face, unless it is much smaller than another."""
    largest_px = max((face.size_px for face in faces), default=0)
    middle = np.array(image.shape[1::-1]) / 2
    subjects = [face for face in faces if face.size_px >= BYSTANDER_SIZE_RATIO * largest_px]
    return min(subjects, key=lambda face: float(np.linalg.norm(face.centre - middle)), default=None)


def _shrink(image: Image, size: tuple[int, int]) -> Image:
    # Averaging is quick only by whole factors, so go as far as those reach and interpolate the rest.
    if (step := min(image.shape[1] // size[0], image.shape[0] // size[1])) > 1:
        image = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    return cv2.resize(image, size)


def _face(row: Floats) -> Face:
    return Face(np.append(row[1:3] - row[3:5] / 2, row[3:5]), row[5:].reshape(5, 2), float(row[0]))


def _confidence(faces: Sequence[Face]) -> float:
    return max((face.confidence for face in faces), default=0)
