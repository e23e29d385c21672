"""From scores to probabilities, by way of how seldom a stranger scores as high. So they hold for any recipe."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mgface_edge.domain import Floats, Route
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.calibration import UNSEEN_TEMPLATES, Calibration


@dataclass(frozen=True)
class Odds:
    """The log odds of a person against "nobody enrolled" rise in a line with the rarity of their score."""

    slope: float
    offset: float

    def probabilities(self, rarities: Floats, templates: int | Floats) -> Floats:
        """One for each of `rarities`, along the last axis. What is left of 1 is for anyone else."""
        odds = np.exp(self.slope * rarities + self.offset) / (templates + UNSEEN_TEMPLATES)
        return odds / (1 + odds.sum(-1, keepdims=True))


# For a fusion, and for a recipe that holds no odds of its own.
ODDS = Odds(slope=1.29, offset=-6.35)


@lru_cache(maxsize=4)
def odds_of(bundle: Bundle, route: Route) -> Odds:
    fitted = bundle.arrays("scoring").get(f"{route}:odds")
    return ODDS if fitted is None else Odds(*fitted.tolist())


def rarity(calibration: Calibration, scores: Floats) -> Floats:
    """Minus the logarithm of the chance that a stranger reaches each score against one template."""
    return -np.interp(scores, calibration.scores, calibration.log_chances)
