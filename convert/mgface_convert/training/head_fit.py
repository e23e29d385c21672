"""Fits the head that says what is covered, on the frozen backbone's map."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression

from mgface_convert.network import Layer, Network
from mgface_convert.quantise import measure_ranges, quantise
from mgface_convert.recipe import Arrays
from mgface_convert.training.augment import degrade, mirror, misalign
from mgface_convert.training.occlusions import hold_hand, wear_mask, wear_sunglasses
from mgface_convert.training.portraits import Portrait, as_input, trim
from mgface_edge.domain import Image
from mgface_edge.face.align import CROP_PX
from mgface_edge.face.runtime import Model

UNKNOWN = -1
# Whether the mouth, the eyes and the nose are covered.
Labels = tuple[int, int, int]
DRAWN: dict[str, tuple[float, Labels]] = {
    "bare": (0.38, (0, 0, UNKNOWN)),
    "usual": (0.25, (1, 0, 1)),
    "high": (0.07, (1, 0, 1)),
    "under_nose": (0.15, (1, 0, 0)),
    "under_chin": (0.08, (0, 0, UNKNOWN)),
    "hand": (0.07, (1, 0, UNKNOWN)),
}
EYES_COVERED_SHARE = 0.15
BORDERED_SHARE = 0.25
DRAWN_SAMPLES = 6000
REAL_REPEATS = 3
REGULARISATION = 0.01


def fit_head(backbone: Network, portraits: Sequence[Portrait], real_masks: Sequence[Image]) -> Arrays:
    """`backbone` is as `read_backbone` gives it. Each of the three answers is linear in the map's row means."""
    rng = np.random.default_rng(0)
    crops, labels = zip(*_samples(portraits, real_masks, rng), strict=True)
    pictures = [as_input(crop, backbone) for crop in crops]
    tapped = backbone.ending_in(["rows"], [Layer("row_mean", backbone.outputs[2:], "rows")])
    model = Model(quantise(tapped, measure_ranges(tapped, pictures[:: len(pictures) // 200])))
    features = np.array([model.run(picture)[0][0] for picture in pictures])
    spread = features.std((0, 1)) + 0.1 * features.std()
    middle = features.mean(0)
    scaled = ((features - middle) / spread).reshape(len(features), -1)
    weights, bias = [], []
    for answers in np.array(labels).T:
        fit = LogisticRegression(C=REGULARISATION, max_iter=300).fit(scaled[answers >= 0], answers[answers >= 0])
        weights.append(fit.coef_.reshape(middle.shape) / spread)
        bias.append(fit.intercept_[0] - (weights[-1] * middle).sum())
    return {"weights": np.array(weights, np.float32), "bias": np.array(bias, np.float32)}


def _samples(
    portraits: Sequence[Portrait], real_masks: Sequence[Image], rng: Generator
) -> Iterator[tuple[Image, Labels]]:
    real = [trim(picture, 16) for picture in real_masks]
    for index in rng.integers(len(portraits), size=DRAWN_SAMPLES):
        picture = trim(portraits[index].picture, 16)
        worn = rng.choice(list(DRAWN), p=[share for share, _ in DRAWN.values()])
        if worn != "bare":
            picture = hold_hand(picture, rng, "mouth") if worn == "hand" else wear_mask(picture, rng, worn, real)
        yield _varied(picture, DRAWN[worn][1], rng)
    for picture in real * REAL_REPEATS:
        yield _varied(picture, (1, 0, 1), rng)


def _varied(picture: Image, labels: Labels, rng: Generator) -> tuple[Image, Labels]:
    if rng.random() < EYES_COVERED_SHARE:
        picture = wear_sunglasses(picture, rng) if rng.random() < 0.6 else hold_hand(picture, rng, "eyes")
        labels = (labels[0], 1, labels[2])
    crop = degrade(misalign(mirror(picture) if rng.random() < 0.5 else picture, rng, 1.3, CROP_PX), rng)
    if rng.random() < BORDERED_SHARE:
        # Web photos of masks often have black borders. Give some to every kind, so that they say nothing.
        top, left, right, bottom = rng.integers(1, [25, 20, 20, 12])
        crop[:top] = crop[-bottom:] = crop[:, :left] = crop[:, -right:] = 0
    return crop, labels
