"""What strangers score on one route: turns similarities into scores, and a score into a false accept rate."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, fields

import numpy as np

from mgface_edge.domain import Floats, Route, unit

NEAREST_CENTRES = 5
# Cross-validated on training people: RMFRD's strangers then get in about as often as LFW's, not 40 times as often.
COHORT_WEIGHT = 0.25
RUNNERS_UP = 10
# With fewer, one relative would pass for a crowd.
FEWEST_RUNNERS_UP = 3
# How far above what is usual for their number the runners-up may score before the gallery counts as crowded.
USUAL_SPREAD = 0.015
CROWDED_GALLERY_WEIGHT = 1.5
# A few people can't show that a site's faces are alike, so every gallery is treated as this much larger.
UNSEEN_TEMPLATES = 10
# The least at which each group of held-out training people stays under the rate: 0.08% at worst, for 0.1%.
UNSEEN_TEMPLATES_ONE_TO_ONE = 1
# The far tail rests on few pairs: held-out training people passed it up to 1.3 times as often as it says.
TAIL_MARGIN = 1.5


@dataclass(frozen=True, eq=False)
class Calibration:
    centres: Floats
    """The cohort: (clusters, length) mean descriptors of training people. Empty for the paper's formula."""
    shifts: Floats
    """(directions, length): what glasses, caps and the source of a photo add, which says nothing of a person."""
    scores: Floats
    log_chances: Floats
    """For rising `scores`, the logarithm of the chance that a stranger reaches that against one template."""
    least_strength: Floats
    """Embeddings with a smaller norm than this come from pictures that show no one in particular."""

    @staticmethod
    def of(fitted: Mapping[str, Floats], route: Route) -> "Calibration":
        return Calibration(*(fitted[f"{route}:{field.name}"] for field in fields(Calibration)))

    def normalise(self, descriptors: Floats) -> tuple[Floats, Floats]:
        """The descriptors to compare, and the cohort offset that each loses for resembling many people."""
        if not len(self.centres):
            return descriptors, np.zeros(descriptors.shape[:-1], np.float32)
        likeness = np.sort(descriptors @ self.centres.T)[..., -NEAREST_CENTRES:].mean(-1)
        return unit(descriptors - descriptors @ self.shifts.T @ self.shifts), COHORT_WEIGHT * likeness

    def crowding(self, ranked_scores: Floats, templates: int) -> float:
        """What every score loses when this gallery's runners-up score higher than the training people's would."""
        runners_up = ranked_scores[1 : 1 + RUNNERS_UP]
        if len(runners_up) < FEWEST_RUNNERS_UP:
            return 0
        shares = (np.arange(len(runners_up)) + 1) / templates
        usual = np.interp(-np.log(shares), -self.log_chances, self.scores)
        leeway = USUAL_SPREAD * np.sqrt(RUNNERS_UP / len(runners_up))
        return CROWDED_GALLERY_WEIGHT * max(statistics.median((runners_up - usual).tolist()) - float(leeway), 0)

    def false_accept_rate(self, score: float, templates: int) -> float:
        """How often a stranger's best score against `templates` templates is this high."""
        each = np.exp(np.interp(score, self.scores, self.log_chances))
        return min(1, TAIL_MARGIN * float(-np.expm1(-templates * each)))

    def pass_mark(self, false_accept_rate: float, templates: int) -> float:
        """The score that has this `false_accept_rate`."""
        each = -np.log1p(-false_accept_rate / TAIL_MARGIN) / templates
        return float(np.interp(-np.log(each), -self.log_chances, self.scores))
