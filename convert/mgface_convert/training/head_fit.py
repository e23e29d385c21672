"""Fits the head that says what is covered, on the frozen backbone's map."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.random import Generator
from sklearn.linear_model import LogisticRegression

from mgface_convert.network import Layer, Network
from mgface_convert.quantise import measure_ranges, quantise
from mgface_convert.recipe import Arrays
from mgface_convert.training.augment import degrade, mirror, misalign
from mgface_convert.training.occlusions import borrow_sunglasses, hold_hand, wear_mask, wear_sunglasses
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
SUNGLASSES_REPEATS = 8
DARKEST_EYES_SHARE = 0.12
SLACK_PX = 16
REGULARISATION = 0.01


def fit_head(backbone: Network, bare: Sequence[Portrait], masked: Sequence[Portrait]) -> Arrays:
    """`backbone` is as `read_backbone` gives it. Each of the three answers is linear in the map's row means."""
    rng = np.random.default_rng(0)
    samples = [
        (as_input(_as_at_a_door(picture, rng), backbone), labels) for picture, labels in _samples(bare, masked, rng)
    ]
    pictures, labels = zip(*samples, strict=True)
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


def _samples(bare: Sequence[Portrait], masked: Sequence[Portrait], rng: Generator) -> Iterator[tuple[Image, Labels]]:
    faces, real_masks, sunglasses, both = (
        [trim(portrait.picture, SLACK_PX) for portrait in portraits if portrait.accessory in accessories]
        for accessories in ((None, "heavy_frames", "cap"), ("sunglasses",))
        for portraits in (bare, masked)
    )

    def with_mask_or_not(picture: Image) -> tuple[Image, Labels]:
        worn = rng.choice(list(DRAWN), p=[share for share, _ in DRAWN.values()])
        if worn != "bare":
            picture = hold_hand(picture, rng, "mouth") if worn == "hand" else wear_mask(picture, rng, worn, real_masks)
        return picture, DRAWN[worn][1]

    def with_eyes_covered_or_not(picture: Image, labels: Labels) -> tuple[Image, Labels]:
        if rng.random() >= EYES_COVERED_SHARE:
            return picture, labels
        if sunglasses and rng.random() < 0.5:
            picture = borrow_sunglasses(picture, sunglasses[rng.integers(len(sunglasses))], rng)
        else:
            picture = wear_sunglasses(picture, rng) if rng.random() < 0.6 else hold_hand(picture, rng, "eyes")
        return picture, (labels[0], 1, labels[2])

    for index in rng.integers(len(faces), size=DRAWN_SAMPLES):
        yield with_eyes_covered_or_not(*with_mask_or_not(faces[index]))
    for picture in real_masks * REAL_REPEATS:
        yield with_eyes_covered_or_not(picture, (1, 0, 1))
    for picture, (mouth, _, nose) in map(with_mask_or_not, sunglasses * SUNGLASSES_REPEATS):
        yield picture, (mouth, 1, nose)
    for picture in both * SUNGLASSES_REPEATS:
        yield picture, (1, 1, 1)
    # Eyes in shadow, dark skin and heavy frames must not pass for sunglasses.
    darkest = sorted(faces, key=_brightness_of_eyes)[: round(DARKEST_EYES_SHARE * len(faces))]
    frames = [trim(portrait.picture, SLACK_PX) for portrait in bare if portrait.accessory == "heavy_frames"]
    yield from map(with_mask_or_not, darkest + frames * REAL_REPEATS)


def _brightness_of_eyes(picture: Image) -> float:
    return float(np.median(trim(picture)[46:60, np.r_[28:48, 64:84]]))


def _as_at_a_door(picture: Image, rng: Generator) -> Image:
    crop = degrade(misalign(mirror(picture) if rng.random() < 0.5 else picture, rng, 1.3, CROP_PX), rng)
    if rng.random() < BORDERED_SHARE:
        # Web photos of masks often have black borders. Give some to every kind, so that they say nothing.
        top, left, right, bottom = rng.integers(1, [25, 20, 20, 12])
        crop[:top] = crop[-bottom:] = crop[:, :left] = crop[:, -right:] = 0
    return crop
