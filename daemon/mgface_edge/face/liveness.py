"""Tells a live face from a print or a screen, with both MiniFASNets."""

import cv2
import numpy as np

from mgface_edge.domain import Face, Floats, Image
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.runtime import Model

# Each model was trained on the face's box enlarged so many times.
_CONTEXT = {"liveness_v2": 2.7, "liveness_v1se": 4.0}
_PRINT, _LIVE, _SCREEN = range(3)

# The log odds that a face needs against a print, and against a screen. A mask on a print hides half of the paper, so a
# masked face needs more there: 1 more than the least that stops every masked print in the tuning part of
# benchmarks/liveness.py. Real masks lean towards "screen", so it needs less there.
_BARE_NEEDS = (0.0, 0.0)
_MASKED_NEEDS = (4.0, -2.0)


def has_liveness(bundle: Bundle) -> bool:
    return all(bundle.has(name) for name in _CONTEXT)


class Liveness:
    """Not for two threads at once."""

    def __init__(self, bundle: Bundle) -> None:
        self._models = [(Model(bundle.files[name]), context) for name, context in _CONTEXT.items()]

    def score(self, image: Image, face: Face, masked: bool) -> float:
        """The log odds that the face has to spare: it looks live from 0 up."""
        if masked:
            image = _with_mask_painted_over(image, face)
        crops = [
            (model, cv2.resize(_surroundings(image, face, context), model.size)) for model, context in self._models
        ]
        logits = np.mean([model.run(crop)[0].ravel() for model, crop in crops], axis=0)
        return float(np.min(logits[_LIVE] - logits[[_PRINT, _SCREEN]] - (_MASKED_NEEDS if masked else _BARE_NEEDS)))


def _with_mask_painted_over(image: Image, face: Face) -> Image:
    """In the colour between the brows. The models never saw masks, and a mask on a print is as real as any other."""
    eyes, span = face.landmarks[:2].mean(axis=0), np.linalg.norm(face.landmarks[1] - face.landmarks[0])
    left, top, width, height = face.box
    brow = _region(image, eyes - span * np.array([0.15, 0.7]), eyes + span * np.array([0.15, 0.1]))
    painted = image.copy()
    mask = _region(painted, np.array([left, eyes[1] + 0.22 * span]), np.array([left + width, top + 1.08 * height]))
    mask[:] = np.median(brow, axis=(0, 1))
    return painted


def _region(image: Image, corner: Floats, far_corner: Floats) -> Image:
    """A view of at least one pixel."""
    left, top = np.clip(corner, 0, np.array(image.shape[1::-1]) - 1).astype(int)
    return image[top : max(top, int(far_corner[1])) + 1, left : max(left, int(far_corner[0])) + 1]


def _surroundings(image: Image, face: Face, context: float) -> Image:
    """A square about the face, shrunk and shifted to fit the picture: the models never saw padding."""
    size = np.array(image.shape[1::-1])
    side = max(1, int(min(face.size_px * context, *size)))
    left, top = np.clip(face.centre - side / 2, 0, size - side).astype(int)
    return image[top : top + side, left : left + side]
