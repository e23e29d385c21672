"""Fits the patch projections, the cohort and the strangers' score distribution."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri
from sklearn.cluster import KMeans

from mgface_convert.recipe import Arrays
from mgface_convert.training.regression import ridge
from mgface_edge.domain import Floats, Look, Route, unit
from mgface_edge.gallery.calibration import Calibration
from mgface_edge.gallery.descriptors import ROUTES, Descriptors

# The share of the patch rows that each projection reads.
REGIONS = {"above_nose": 4 / 7, "above_mouth": 6 / 7}
DAMPING = 0.05
CLUSTERS = 32
FEWEST_PEOPLE_A_CENTRE = 4
KNEE_QUANTILE = 0.85
KNEE_WEIGHT = 0.5
# Two labels whose photos are this alike are taken for one person: strangers stay under 0.6.
SAME_PERSON_COSINE = 0.68
# The tail is measured as far as this many pairs reach, and extended from there.
FEWEST_PAIRS = 30


@dataclass(frozen=True, eq=False)
class Sample:
    """One training photo as the door would see it."""

    person: str
    group: str
    held_out: bool
    views: Sequence[Look]
    """As a template is made from."""
    masked: Sequence[Look]
    """Under random masks, found anew by the detector."""
    under_nose: Sequence[Look]

    def probes(self, route: Route) -> Sequence[Look]:
        return self.views[:1] if route == "global" else self.masked


def fit_scoring(samples: Sequence[Sample], projection: bool) -> Arrays:
    samples = _with_aliases_merged(samples)
    fitting = [sample for sample in samples if not sample.held_out]
    fitted = {"mean_embedding": np.mean([sample.views[0].embedding for sample in fitting], axis=0)}
    if projection:
        fitted |= _fit_projections(fitting, Descriptors(fitted))
    descriptors = Descriptors(fitted)
    for route in ROUTES:
        cohort = _fit_cohort(fitting, descriptors, route, wanted=projection or route == "global")
        scores = stranger_scores([sample for sample in samples if sample.held_out], descriptors, cohort, route)
        calibration = replace(cohort, **fit_tail(np.concatenate(list(scores.values()))))
        fitted |= {f"{route}:{name}": values for name, values in asdict(calibration).items()}
    return {name: values.astype(np.float32) for name, values in fitted.items()}


def _with_aliases_merged(samples: Sequence[Sample]) -> list[Sample]:
    """One person under two names would pass for a stranger who scores like a member."""
    embeddings = np.array([sample.views[0].embedding for sample in samples])
    names = {sample.person: sample.person for sample in samples}
    for row, embedding in enumerate(embeddings):
        for other in np.flatnonzero(embeddings[:row] @ embedding > SAME_PERSON_COSINE):
            names[samples[row].person] = min(names[samples[row].person], names[samples[other].person])
    return [replace(sample, person=names[sample.person]) for sample in samples]


def _fit_projections(samples: Sequence[Sample], descriptors: Descriptors) -> Arrays:
    """From the visible rows of a masked face to the descriptor of the same photo, bare."""
    fitted = {}
    for region, share in REGIONS.items():
        inputs, targets = [], []
        for sample in samples:
            whole = descriptors.of_photo(sample.views[:2], (), "global")
            for look in [*sample.masked, *sample.views[2:]] if region == "above_nose" else sample.under_nose:
                inputs.append(look.patches.ravel() / look.strength)
                targets.append(whole)
        rows = len(samples[0].views[0].patches)
        rows = rows if rows > 1 else len(inputs[0]) // len(targets[0])
        visible = round(share * rows) * len(inputs[0]) // rows
        weights, bias = ridge(np.array(inputs)[:, :visible], np.array(targets), DAMPING)
        fitted |= {f"{region}:weights": weights, f"{region}:bias": bias}
    return fitted


def _photo_descriptors(samples: Sequence[Sample], descriptors: Descriptors, route: Route) -> Floats:
    return np.array([descriptors.of_photo(sample.views[:2], sample.views[2:], route) for sample in samples])


def _fit_cohort(samples: Sequence[Sample], descriptors: Descriptors, route: Route, wanted: bool) -> Calibration:
    nothing = np.zeros(0)
    if not wanted:
        return Calibration(nothing, nothing, nothing, nothing)
    photos = _photo_descriptors(samples, descriptors, route)
    _, firsts, person = np.unique([sample.person for sample in samples], return_index=True, return_inverse=True)
    people = unit(np.array([photos[person == index].mean(0) for index in range(len(firsts))]))
    _, group, sizes = np.unique([samples[first].group for first in firsts], return_inverse=True, return_counts=True)
    # A small group counts for more, or it would get no centre of its own.
    clusters = KMeans(min(CLUSTERS, max(2, len(people) // 20)), n_init=5, random_state=0)
    clusters.fit(people, sample_weight=sizes[group] ** -0.5)
    centres = unit(clusters.cluster_centers_[np.bincount(clusters.labels_) >= FEWEST_PEOPLE_A_CENTRE])
    cohort = Calibration(centres, nothing, nothing, nothing)
    return replace(cohort, knee=np.array([np.quantile(cohort.likeness(photos), KNEE_QUANTILE), KNEE_WEIGHT]))


def stranger_scores(
    samples: Sequence[Sample], descriptors: Descriptors, cohort: Calibration, route: Route
) -> dict[str, Floats]:
    """For each group, every probe's score against every other person's photos in it."""
    scores = {}
    for group in sorted({sample.group for sample in samples}):
        members = [sample for sample in samples if sample.group == group]
        photos = _photo_descriptors(members, descriptors, route)
        probes = np.array([descriptors.of_probe(look, route) for sample in members for look in sample.probes(route)])
        asking = np.array([sample.person for sample in members for _ in sample.probes(route)])
        table = probes @ photos.T - cohort.handicap(probes)[:, None] - cohort.handicap(photos)
        scores[group] = table[asking[:, None] != np.array([sample.person for sample in members])]
    return scores


def fit_tail(scores: Floats) -> Arrays:
    """Quantiles as far as there are pairs. Past them, the Gaussian curve that the last two decades follow."""
    deepest = FEWEST_PAIRS / len(scores)
    chances = np.r_[0.999, 0.9, 0.7, np.geomspace(0.5, deepest, 40)]
    measured = np.quantile(scores, 1 - chances)
    last = chances <= min(100 * deepest, 0.1)
    spread = np.polyfit(-ndtri(chances[last]), measured[last], 1)[0]
    further = np.linspace(0, 12, 49)[1:]
    return {
        "scores": np.r_[measured, measured[-1] + spread * further],
        "log_chances": np.r_[np.log(chances), log_ndtr(ndtri(deepest) - further)],
    }
