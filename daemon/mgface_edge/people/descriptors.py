"""Turns face features into descriptors: unit vectors whose dot product is a route's similarity."""

from collections.abc import Mapping, Sequence

import numpy as np

from mgface_edge.domain import FaceFeatures, Floats, Route, unit

ROUTES: tuple[Route, ...] = ("global", "patch")


class Descriptors:
    """`fitted` holds the recipe's mean embedding and patch projections. Without projections, the paper's formula."""

    def __init__(self, fitted: Mapping[str, Floats]) -> None:
        self._mean = fitted.get("mean_embedding", np.float32(0))
        self._projections = {
            region: (fitted[f"{region}:weights"], fitted[f"{region}:bias"])
            for region in ("above_nose", "above_mouth")
            if f"{region}:weights" in fitted
        }

    def of_probe(self, features: FaceFeatures, route: Route) -> Floats:
        if route == "global":
            return unit(features.embedding - self._mean)
        if not self._projections:
            return _upper_patches(features)
        weights, bias = self._projections["above_nose" if features.nose_covered_probability >= 0.5 else "above_mouth"]
        return unit(visible_features(features, len(weights) - len(features.embedding)) @ weights + bias)

    def of_photo(self, bare: Sequence[FaceFeatures], masked: Sequence[FaceFeatures], route: Route) -> Floats:
        """`bare` is the photo and its mirror image; `masked` the same under drawn masks."""
        whole = unit(np.sum([self.of_probe(features, "global") for features in bare], axis=0))
        if route == "global":
            return whole
        if not self._projections:
            return _upper_patches(bare[0])
        upper = unit(np.sum([self.of_probe(features, "patch") for features in masked], axis=0))
        return unit(whole + upper)


def visible_features(features: FaceFeatures, count: int) -> Floats:
    """The first `count` patch features, which run from the top row down, then the embedding."""
    return np.concatenate([features.patches.ravel()[:count] / features.embedding_norm, features.embedding])


def _upper_patches(features: FaceFeatures) -> Floats:
    """The dot product of two of these is the mean cosine of their patches, over the upper half of the rows."""
    return unit(unit(features.patches[: (len(features.patches) + 1) // 2]).ravel())
