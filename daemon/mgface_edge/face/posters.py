"""Tells faces that are part of the room, such as posters, from people: they never move at all."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from mgface_edge.domain import Face, Floats, Frame, Image, unit
from mgface_edge.face.view import band_pass

_AT_START_SECONDS = 0.7  # for a face that is there when the camera starts
_LATER_SECONDS = 30.0
_FORGET_SECONDS = 24 * 3600.0
_MAX_POSTERS = 32
_SAME_PLACE_FACES = 0.2
# Correlations of the picture in one fixed box. The longer it has held, the more noise and changed light are allowed.
_FROZEN, _UNMOVED, _UNMOVED_IN_ANY_LIGHT = 0.96, 0.85, 0.7


@dataclass(eq=False)
class _StillFace:
    face: Face
    pattern: Floats
    since: float
    seen_at: float
    frozen: bool
    """It has been exactly the same since the camera started."""


class Posters:
    def __init__(self) -> None:
        self._still: list[_StillFace] = []
        self._started_at = math.inf

    def among(self, frame: Frame, faces: list[Face]) -> list[Face]:
        """Which of the frame's faces are posters."""
        at = frame.captured_at
        self._started_at = min(self._started_at, at)
        posters, starting = [], at - self._started_at < _AT_START_SECONDS
        for face in faces:
            there = [still for still in self._still if _same_place(still.face, face)]
            unmoved = next((still for still in there if _check_unmoved(still, frame.image)), None)
            if unmoved:
                unmoved.seen_at = at
                if _is_poster(unmoved):
                    posters.append(face)
            else:
                self._still = [still for still in self._still if still not in there or _is_settled(still)]
                self._still.append(_StillFace(face, _pattern(frame.image, face), at, at, starting))
        # People pass in front of a poster, but any other face that is out of sight has moved.
        kept = [still for still in self._still if at - still.seen_at <= (_FORGET_SECONDS if _is_poster(still) else 1.5)]
        self._still = sorted(kept, key=lambda still: still.since - still.seen_at)[:_MAX_POSTERS]
        return posters


def _is_poster(still: _StillFace) -> bool:
    return still.seen_at - still.since >= (_AT_START_SECONDS if still.frozen else _LATER_SECONDS)


def _is_settled(still: _StillFace) -> bool:
    return still.seen_at - still.since >= _LATER_SECONDS


def _check_unmoved(still: _StillFace, image: Image) -> bool:
    correlation = float(_pattern(image, still.face) @ still.pattern)
    still.frozen &= correlation >= _FROZEN
    return correlation >= (_UNMOVED_IN_ANY_LIGHT if _is_settled(still) else _UNMOVED)


def _same_place(face: Face, other: Face) -> bool:
    return bool(abs(face.box - other.box).max() < _SAME_PLACE_FACES * face.size_px)


def _pattern(image: Image, face: Face) -> Floats:
    side = max(int(face.size_px), 1)
    box = cv2.cvtColor(cv2.getRectSubPix(image, (side, side), face.centre.round().tolist()), cv2.COLOR_BGR2GRAY)
    pattern = band_pass(cv2.resize(box, (48, 48), interpolation=cv2.INTER_AREA), 0.7, 2).ravel()
    return unit(pattern - np.mean(pattern))
