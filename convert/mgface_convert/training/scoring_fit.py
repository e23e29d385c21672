"""Fits the patch projections, the cohort and the strangers' score distribution."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
from scipy.special import log_ndtr, ndtri
from sklearn.cluster import KMeans

from mgface_convert.recipe import Arrays
from mgface_convert.training.odds_fit import fit_odds
from mgface_convert.training.portraits import Accessory
from mgface_convert.training.regression import ridge
from mgface_edge.domain import FaceFeatures, Floats, Route, unit
from mgface_edge.face.bundle import Limits
from mgface_edge.people.calibration import Calibration
from mgface_edge.people.descriptors import ROUTES, Descriptors, visible_features
from mgface_edge.people.shortlist.odds import rarity

# The share of the patch rows that each projection reads.
REGIONS = {"above_nose": 4 / 7, "above_mouth": 6 / 7}
DAMPING = 0.05
CLUSTERS = 128
PEOPLE_A_CLUSTER = 12
# A recipe holds aggregates, never one person's embedding.
FEWEST_PEOPLE_A_CENTRE = 3
COHORT_FOLDS = 4
LEAST_STRENGTH_SHARE = 0.5
# Two labels whose photos are this alike are taken for one person: strangers stay under 0.6.
SAME_PERSON_COSINE = 0.68
# The tail is measured as far as this many pairs reach, and extended from there.
FEWEST_PAIRS = 30
# Two look-alikes with ten photos each would otherwise be a hundred pairs, and the whole of the far tail.
MOST_PHOTOS_IN_THE_TAIL = 4
# A second view of the weakest bare faces, up to this share, gains as much as one of every face.
WEAK_SHARE = 0.15
FEWEST_WEARERS = 10
# How often strangers' embeddings reach `Limits.same_face` and `.other_face`. SFace's do so at 0.45 and 0.35, where in
# the NUAA and Intel clips 99% of the pairs of two people were under 0.37, and nearly all of one person over 0.5.
SAME_FACE_CHANCE = 6e-5
OTHER_FACE_CHANCE = 2e-3
# `Limits`' two leads, in standard deviations of strangers' scores.
LEADS = (0.21, 0.84)


@dataclass(frozen=True, eq=False)
class CalibrationSample:
    """One training photo as the door would see it."""

    person: str
    group: str
    held_out: bool
    views: Sequence[FaceFeatures]
    """As a template is made from."""
    masked: Sequence[FaceFeatures]
    """Under random masks, found anew by the detector."""
    under_nose: Sequence[FaceFeatures]
    accessory: Accessory | None = None

    def probes(self, route: Route) -> Sequence[FaceFeatures]:
        return self.views[:1] if route == "global" else self.masked


def fit_scoring(samples: Sequence[CalibrationSample], projection: bool) -> Arrays:
    samples = _with_aliases_merged(samples)
    fitting = [sample for sample in samples if not sample.held_out and sample.accessory != "sunglasses"]
    fitted = {"mean_embedding": np.mean([sample.views[0].embedding for sample in fitting], axis=0)}
    if projection:
        fitted |= _fit_projections(fitting, Descriptors(fitted))
    descriptors = Descriptors(fitted)
    for route in ROUTES:
        arrays = _fit_route(samples, descriptors, route, with_cohort=projection or route == "global")
        fitted |= {f"{route}:{name}": values for name, values in arrays.items()}
    fitted |= asdict(_fit_limits(samples, Calibration.of(fitted, "global")))
    return {name: np.asarray(values, np.float32) for name, values in fitted.items()}


def _fit_limits(samples: Sequence[CalibrationSample], calibration: Calibration) -> Limits:
    embeddings = np.array([sample.views[0].embedding for sample in samples])
    asking = np.flatnonzero([sample.held_out for sample in samples])
    tail = fit_tail((embeddings[asking] @ embeddings.T)[_strangers(samples, asking)])
    cosines = np.interp(-np.log([SAME_FACE_CHANCE, OTHER_FACE_CHANCE]), -tail["log_chances"], tail["scores"])
    median, one_deviation_up = np.interp(-np.log([0.5, 0.159]), -calibration.log_chances, calibration.scores)
    leads = np.array(LEADS) * (one_deviation_up - median)
    weak_norm = np.quantile([sample.views[0].embedding_norm for sample in samples], WEAK_SHARE)
    return Limits(*np.r_[cosines, leads, weak_norm].tolist())


def _labels(samples: Sequence[CalibrationSample]) -> list[Floats]:
    """Each sample's person and group, as numbers."""
    labels = zip(*((sample.person, sample.group) for sample in samples), strict=True)
    return [np.unique(names, return_inverse=True)[1] for names in labels]


def _strangers(samples: Sequence[CalibrationSample], asking: Floats) -> Floats:
    """(asking, samples): true for another person of the same group, in a photo that could be enrolled."""
    person, group = _labels(samples)
    enrollable = np.array([sample.accessory != "sunglasses" for sample in samples])
    earlier_photos = np.array([(person[:row] == own).sum() for row, own in enumerate(person)])
    counted = earlier_photos < MOST_PHOTOS_IN_THE_TAIL
    return (
        (person[asking, None] != person) & (group[asking, None] == group) & counted[asking, None] & counted & enrollable
    )


def _with_aliases_merged(samples: Sequence[CalibrationSample]) -> list[CalibrationSample]:
    """One person under two names would pass for a stranger who scores like a member."""
    embeddings = np.array([sample.views[0].embedding for sample in samples])
    # Another backbone's strangers may reach further than SFace's.
    pairs = embeddings[:1000] @ embeddings[-1000:].T
    limit = max(SAME_PERSON_COSINE, np.median(pairs) + 6 * pairs.std())
    names = {sample.person: sample.person for sample in samples}
    for row, embedding in enumerate(embeddings):
        for other in np.flatnonzero(embeddings[:row] @ embedding > limit).tolist():
            names[samples[row].person] = min(names[samples[row].person], names[samples[other].person])
    return [replace(sample, person=names[sample.person]) for sample in samples]


def _fit_projections(samples: Sequence[CalibrationSample], descriptors: Descriptors) -> Arrays:
    """From the visible rows of a masked face to the descriptor of the same photo, bare."""
    fitted: Arrays = {}
    first = samples[0].views[0]
    rows = len(first.patches) if len(first.patches) > 1 else first.patches.size // len(first.embedding)
    for region, share in REGIONS.items():
        visible = round(share * rows) * first.patches.size // rows
        inputs, targets = [], []
        for sample in samples:
            seen = [*sample.masked, *sample.views[2:]] if region == "above_nose" else sample.under_nose
            inputs += [visible_features(features, visible) for features in seen]
            targets += [descriptors.of_photo(sample.views[:2], (), "global")] * len(seen)
        weights, bias = _with_embedding(np.array(inputs), *ridge(np.array(inputs), np.array(targets), DAMPING))
        fitted |= {f"{region}:weights": weights, f"{region}:bias": bias}
    return fitted


def _with_embedding(inputs: Floats, weights: Floats, bias: Floats) -> tuple[Floats, Floats]:
    """Adds the centred embedding, which ends `inputs`, at equal length. That admits half a point more members."""
    length = len(bias)
    mean = inputs[:, -length:].mean(0)
    gain = np.linalg.norm(inputs @ weights + bias) / np.linalg.norm(inputs[:, -length:] - mean)
    return weights + gain * np.eye(len(weights), length, length - len(weights)), bias - gain * mean


def _fit_route(
    samples: Sequence[CalibrationSample], descriptors: Descriptors, route: Route, with_cohort: bool
) -> Arrays:
    """Strangers are the held-out people, each against every other person's photos in their own group."""
    person, group = _labels(samples)
    photos = np.array([descriptors.of_photo(sample.views[:2], sample.views[2:], route) for sample in samples])
    seen = [
        (row, features) for row, sample in enumerate(samples) if sample.held_out for features in sample.probes(route)
    ]
    asking = np.array([row for row, _ in seen])
    probes = np.array([descriptors.of_probe(features, route) for _, features in seen])
    nothing = np.zeros(0)
    least_strength = np.array(LEAST_STRENGTH_SHARE * np.median([features.embedding_norm for _, features in seen]))
    calibration = Calibration(nothing, nothing, nothing, nothing, least_strength)
    photo_offsets, probe_offsets = np.zeros(len(photos), np.float32), np.zeros(len(probes), np.float32)
    if with_cohort:
        calibration = replace(calibration, centres=_centres(photos, person, group), shifts=_shifts(photos, samples))
        # New people are in no cluster, so each fold is measured against a cohort of the others.
        for fold in range(COHORT_FOLDS):
            own = person % COHORT_FOLDS == fold
            others = replace(calibration, centres=_centres(photos[~own], person[~own], group[~own]))
            photo_offsets[own] = others.normalise(photos[own])[1]
            probe_offsets[own[asking]] = others.normalise(probes[own[asking]])[1]
    table = calibration.normalise(probes)[0] @ calibration.normalise(photos)[0].T
    table -= probe_offsets[:, None] + photo_offsets
    calibration = replace(calibration, **fit_tail(table[_strangers(samples, asking)]))
    return asdict(calibration) | fit_odds(rarity(calibration, table), person, group, asking)


def _centres(photos: Floats, person: Floats, group: Floats) -> Floats:
    people, firsts = np.unique(person, return_index=True)
    means = unit(np.array([photos[person == index].mean(0) for index in people]))
    clusters = KMeans(min(CLUSTERS, max(1, len(people) // PEOPLE_A_CLUSTER)), n_init=3, random_state=0)
    # A small group counts for more, or it would get no centres of its own.
    clusters.fit(means, sample_weight=np.bincount(group[firsts])[group[firsts]] ** -0.5)
    sizes = np.bincount(clusters.labels_, minlength=clusters.n_clusters)
    return unit(clusters.cluster_centers_[sizes >= FEWEST_PEOPLE_A_CENTRE])


def _shifts(photos: Floats, samples: Sequence[CalibrationSample]) -> Floats:
    """The directions in which whole sets of photos differ most, and those in which an accessory moves every wearer."""
    person, group = _labels(samples)
    means = np.array([photos[group == index].mean(0) for index in np.unique(group)])
    _, sizes, directions = np.linalg.svd(means - means.mean(0), full_matrices=False)
    shifts = list(directions[sizes > sizes.max() / 2])
    for accessory in ("sunglasses", "heavy_frames", "cap"):
        worn = np.array([sample.accessory == accessory for sample in samples])
        wearers = [photos[worn & (person == index)].mean(0) for index in np.unique(person[worn])]
        if len(wearers) >= FEWEST_WEARERS:
            shifts.append(np.mean(wearers, axis=0) - photos.mean(0))
    return np.linalg.qr(np.reshape(shifts, (-1, photos.shape[1])).T)[0].T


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
