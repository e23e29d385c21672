"""Tells a live face from a print or a screen, with both MiniFASNets."""

import cv2
import numpy as np

from mgface_edge.domain import Face, Image
from mgface_edge.vision.bundle import Bundle
from mgface_edge.vision.runtime import Model

# Each model was trained on the face's box enlarged so many times.
_CONTEXT = {"liveness_v2": 2.7, "liveness_v1se": 4.0}
_PRINT, _LIVE, _SCREEN = range(3)

# The log odds that a face needs against a print, and against a screen. A real mask pushes the models towards "screen",
# so a masked face needs less there; a mask laid on a print hides half of the paper, so it needs more there.
# Set on the tuning part of benchmarks/liveness.py.
_BARE_NEEDS = (0.0, 0.0)
_MASKED_NEEDS = (1.0, -2.0)


def has_liveness(bundle: Bundle) -> bool:
    return all(bundle.has(name) for name in _CONTEXT)


class Liveness:
    """Not for two threads at once."""

    def __init__(self, bundle: Bundle) -> None:
        self._models = [(Model(bundle.files[name]), context) for name, context in _CONTEXT.items()]

    def score(self, image: Image, face: Face, masked: bool) -> float:
        """The log odds that the face has to spare: it looks live from 0 up."""
        crops = [
            (model, cv2.resize(_surroundings(image, face, context), model.size)) for model, context in self._models
        ]
        logits = np.mean([model.run(crop)[0].ravel() for model, crop in crops], axis=0)
        return float(np.min(logits[_LIVE] - logits[[_PRINT, _SCREEN]] - (_MASKED_NEEDS if masked else _BARE_NEEDS)))


def _surroundings(image: Image, face: Face, context: float) -> Image:
    """A square about the face, shrunk and shifted to fit the picture: the models never saw padding."""
    size = np.array(image.shape[1::-1])
    side = max(1, int(min(face.size_px * context, *size)))
    left, top = np.clip(face.centre - side / 2, 0, size - side).astype(int)
    return image[top : top + side, left : left + side]
