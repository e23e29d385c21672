"""A bundle's fitted scoring, read once."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mgface_edge.domain import FaceFeatures, Floats, Route
from mgface_edge.face.bundle import Bundle
from mgface_edge.people.calibration import Calibration
from mgface_edge.people.descriptors import ROUTES, Descriptors


@dataclass(frozen=True)
class Scoring:
    descriptors: Descriptors
    calibrations: dict[Route, Calibration]
    """Empty if the bundle has no thresholds."""

    def normalise(self, descriptor: Floats, route: Route) -> tuple[Floats, Floats]:
        calibration = self.calibrations.get(route)
        return calibration.normalise(descriptor) if calibration else (descriptor, np.zeros((), np.float32))

    def probe(self, features: FaceFeatures, route: Route) -> tuple[Floats, Floats]:
        return self.normalise(self.descriptors.of_probe(features, route), route)


@lru_cache(maxsize=2)
def scoring_of(bundle: Bundle) -> Scoring:
    fitted = bundle.arrays("scoring")
    calibrated = all(f"{route}:scores" in fitted for route in ROUTES)
    return Scoring(Descriptors(fitted), {route: Calibration.of(fitted, route) for route in ROUTES if calibrated})
