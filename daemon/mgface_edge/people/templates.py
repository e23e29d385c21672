"""What is kept of an enrolled photo for matching."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from mgface_edge.domain import FaceFeatures, Floats, Image, Route
from mgface_edge.face.align import CROP_PX
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.drawn_mask import MaskShape, overlay
from mgface_edge.face.encoder import Encoder
from mgface_edge.people.descriptors import ROUTES
from mgface_edge.people.scoring import Scoring, scoring_of

_COVER = MaskShape().cover(CROP_PX)
_CLOTHS_BGR = np.array([(225, 200, 170), (40, 40, 40)])


def views_of(crop: Image) -> list[Image]:
    """The crop and its mirror image, then each under a drawn mask."""
    bare = [crop, cv2.flip(crop, 1)]
    return bare + [overlay(view, cloth, _COVER) for view, cloth in zip(bare, _CLOTHS_BGR, strict=True)]


def pack(scoring: Scoring, views: Sequence[FaceFeatures]) -> Floats:
    """The embedding's length, then for each route its handicap and its descriptor."""
    parts: list[Floats] = [np.array([len(views[0].embedding)])]
    for route in ROUTES:
        descriptor, cohort_offset = scoring.normalise(scoring.descriptors.of_photo(views[:2], views[2:], route), route)
        parts += [np.array([cohort_offset]), descriptor]
    return np.concatenate(parts, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Column:
    """One route's part of many templates."""

    cohort_offsets: Floats
    descriptors: Floats


def unpack(vectors: Floats) -> dict[Route, Column]:
    parts = np.split(vectors[:, 1:], [int(vectors[0, 0]) + 1], axis=1)
    return {route: Column(part[:, 0], part[:, 1:]) for route, part in zip(ROUTES, parts, strict=True)}


class TemplateMaker:
    def __init__(self, bundle: Bundle, encoder: Encoder) -> None:
        self._scoring, self._encoder = scoring_of(bundle), encoder

    def make(self, crop: Image) -> Floats:
        return pack(self._scoring, [self._encoder.encode(view) for view in views_of(crop)])
