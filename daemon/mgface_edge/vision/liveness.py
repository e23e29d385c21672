"""Tells a live face from a print or a screen, with both MiniFASNets."""

import cv2
import numpy as np

from mgface_edge.domain import Face, Image
from mgface_edge.vision.bundle import Bundle
from mgface_edge.vision.runtime import Model

# Each model was trained on the face's box enlarged so many times.
_CONTEXT = {"liveness_v2": 2.7, "liveness_v1se": 4.0}
_LIVE_CLASS = 1


def has_liveness(bundle: Bundle) -> bool:
    return all(bundle.has(name) for name in _CONTEXT)


class Liveness:
    """Not for two threads at once."""

    def __init__(self, bundle: Bundle) -> None:
        self._models = [(Model(bundle.files[name]), context) for name, context in _CONTEXT.items()]

    def score(self, image: Image, face: Face) -> float:
        """The log odds that the face is live, averaged over the models."""
        odds = []
        for model, context in self._models:
            logits = model.run(cv2.resize(_surroundings(image, face, context), model.size))[0].ravel()
            odds.append(logits[_LIVE_CLASS] - np.logaddexp.reduce(np.delete(logits, _LIVE_CLASS)))
        return float(np.mean(odds))


def _surroundings(image: Image, face: Face, context: float) -> Image:
    """A square about the face, shrunk and shifted to fit the picture: the models never saw padding."""
    size = np.array(image.shape[1::-1])
    side = max(1, int(min(face.size_px * context, *size)))
    left, top = np.clip(face.centre - side / 2, 0, size - side).astype(int)
    return image[top : top + side, left : left + side]
