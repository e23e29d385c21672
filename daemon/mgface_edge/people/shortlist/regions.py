"""Which parts of a face speak for a person: each is wiped in turn, and the score that is lost was its share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np

from mgface_edge.domain import FaceFeatures, Image, Template
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.drawn_mask import overlay
from mgface_edge.face.encoder import Encoder
from mgface_edge.people.matcher import Matcher
from mgface_edge.people.scoring import scoring_of
from mgface_edge.people.settings import MatchingSettings

Agreement = Literal["strong", "some", "none", "differs", "hidden"]
# The least score that wiping a region must cost, and the least probability that its person must have: one region of a
# stranger often resembles someone.
LEVELS: tuple[tuple[float, float, Agreement], ...] = ((0.05, 0.5, "strong"), (0.015, 0.01, "some"), (-0.015, 0, "none"))
# Below what this share of strangers score, a change in score is noise and counts for nothing.
NOISE_CHANCE = 0.1
_WIPE_BLUR_PX = 8


@dataclass(frozen=True)
class Region:
    """In pixels of an aligned crop. Left and right are the picture's."""

    name: str
    left: int
    top: int
    width: int
    height: int

    def wiped(self, crop: Image) -> Image:
        """Smoothed over with the colours round it."""
        inside = np.zeros(crop.shape[:2], np.float32)
        inside[self.top : self.top + self.height, self.left : self.left + self.width] = 1
        outside = 1 - inside[..., None]
        spread = cv2.GaussianBlur(np.dstack([crop * outside, outside]), (0, 0), _WIPE_BLUR_PX)
        return overlay(crop, spread[..., :3] / (spread[..., 3:] + 1e-6), cv2.blur(inside, (3, 3))[..., None])


FOREHEAD, LEFT_EYE, RIGHT_EYE, NOSE, MOUTH = REGIONS = (
    Region("forehead", 20, 8, 72, 26),
    Region("left eye", 20, 34, 36, 26),
    Region("right eye", 56, 34, 36, 26),
    Region("nose", 38, 60, 36, 21),
    Region("mouth", 30, 81, 52, 26),
)


@dataclass(frozen=True)
class RegionShare:
    region: Region
    share: float | None
    """Of the score. None for a region that is covered."""
    probability: float = 1
    """That the face is this person's."""

    @property
    def agreement(self) -> Agreement:
        if self.share is None:
            return "hidden"
        reached = (
            level for share, probability, level in LEVELS if self.share >= share and self.probability >= probability
        )
        return next(reached, "differs")


def hidden_regions(features: FaceFeatures) -> set[Region]:
    covered = {
        MOUTH: features.masked,
        NOSE: features.masked and features.nose_covered_probability >= 0.5,
        LEFT_EYE: features.eyes_covered,
        RIGHT_EYE: features.eyes_covered,
    }
    return {region for region, is_covered in covered.items() if is_covered}


def explain(
    bundle: Bundle, encoder: Encoder, crop: Image, features: FaceFeatures, people: Mapping[str, Sequence[Template]]
) -> dict[str, tuple[RegionShare, ...]]:
    """By person id. It costs one pass of the backbone for each region, however many people there are."""
    # A wiped face must still be scored as the whole one was, whatever the mask head makes of it.
    wiped = {
        region: replace(encoder.encode(region.wiped(crop)), nose_covered_probability=features.nose_covered_probability)
        for region in REGIONS
        if region not in hidden_regions(features)
    }
    route = features.route
    calibration = scoring_of(bundle).calibrations[route]
    noise = float(np.interp(-np.log(NOISE_CHANCE), -calibration.log_chances, calibration.scores))

    def findings(templates: Sequence[Template]) -> tuple[RegionShare, ...]:
        matcher = Matcher(bundle, templates, MatchingSettings())

        def score(seen: FaceFeatures) -> float:
            return max(noise, float(matcher.rank(seen, route)[1][0]))

        whole = score(features)
        return tuple(
            RegionShare(region, whole - score(wiped[region]) if region in wiped else None) for region in REGIONS
        )

    return {person_id: findings(templates) for person_id, templates in people.items()}
