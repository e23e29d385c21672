"""What is kept of an enrolled photo for matching."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mgface_edge.domain import FaceFeatures, Floats, Image, Route
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.drawn_mask import views_of
from mgface_edge.face.encoder import Encoder
from mgface_edge.people.descriptors import ROUTES
from mgface_edge.people.scoring import Scoring, scoring_of


def pack(scoring: Scoring, views: Sequence[FaceFeatures]) -> Floats:
    """The embedding's length, negative if the eyes are covered; then each route's cohort offset and descriptor."""
    parts: list[Floats] = [np.array([len(views[0].embedding) * (-1 if views[0].eyes_covered else 1)])]
    for route in ROUTES:
        descriptor, cohort_offset = scoring.normalise(scoring.descriptors.of_photo(views[:2], views[2:], route), route)
        parts += [np.array([cohort_offset]), descriptor]
    return np.concatenate(parts, dtype=np.float32)


def needs_retaking(vector: Floats) -> bool:
    """True for the template of a photo in sunglasses. It resembles everyone who wears them, so it is not matched."""
    return bool(vector[0] < 0)


@dataclass(frozen=True, eq=False)
class RouteColumn:
    """One route's part of many templates."""

    cohort_offsets: Floats
    descriptors: Floats


def unpack(vectors: Floats) -> dict[Route, RouteColumn]:
    parts = np.split(vectors[:, 1:], [abs(int(vectors[0, 0])) + 1], axis=1)
    return {route: RouteColumn(part[:, 0], part[:, 1:]) for route, part in zip(ROUTES, parts, strict=True)}


class TemplateMaker:
    def __init__(self, bundle: Bundle, encoder: Encoder) -> None:
        self._scoring, self._encoder = scoring_of(bundle), encoder

    def make(self, crop: Image) -> Floats:
        return pack(self._scoring, [self._encoder.encode(view) for view in views_of(crop)])
