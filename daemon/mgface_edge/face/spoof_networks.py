"""Three MiniFASNets. The two published ones find borders, bezels and hands; a tuned one finds paper worn as a face."""

import cv2
import numpy as np

from mgface_edge.domain import Face, Image
from mgface_edge.face.align import align
from mgface_edge.face.bundle import Bundle
from mgface_edge.face.runtime import Model

PAPER_MODEL = "liveness_paper"
PAPER_MARGIN_PX = 40
# Each published model was trained on the face's box enlarged so many times.
_CONTEXT = {"liveness_v2": 2.7, "liveness_v1se": 4.0}
_PRINT, _LIVE, _SCREEN = range(3)
# The published models take grey and grain for a screen: NUAA's live people lose up to 6 in log odds.
_POOR_PICTURE_LOG_ODDS = 4.0
_GRAIN_GREY_LEVELS = 3.0
_PAPER_BRIGHTNESS, _PAPER_CONTRAST = 120, 60  # grey levels: a crop's mean and standard deviation


def has_liveness(bundle: Bundle) -> bool:
    return all(bundle.has(name) for name in _CONTEXT)


class SpoofNetworks:
    """Each score is the log odds that the face is live. Not for two threads at once."""

    def __init__(self, bundle: Bundle) -> None:
        self._published = [(Model(bundle.files[name]), context) for name, context in _CONTEXT.items()]
        self._paper = Model(bundle.files[PAPER_MODEL]) if bundle.has(PAPER_MODEL) else None
        self._mirror = True

    def border_score(self, image: Image, face: Face) -> float:
        crops = [(model, cv2.resize(_square(image, face, context), model.size)) for model, context in self._published]
        logits = np.mean([model.run(crop)[0].ravel() for model, crop in crops], axis=0)
        allowance = _POOR_PICTURE_LOG_ODDS if _is_grey_or_grainy(image) else 0
        return float(logits[_LIVE] - max(logits[_PRINT], logits[_SCREEN] - allowance))

    def paper_score(self, image: Image, face: Face) -> float | None:
        """None with models that an earlier version converted."""
        if self._paper is None:
            return None
        crop = cv2.resize(align(image, face, PAPER_MARGIN_PX), self._paper.size, interpolation=cv2.INTER_AREA)
        # A dim or flat picture of a live face looks printed. A mirror image has errors of its own, which even out.
        gain, self._mirror = _PAPER_CONTRAST / (crop.std() + 1), not self._mirror
        crop = cv2.addWeighted(crop, gain, crop, 0, _PAPER_BRIGHTNESS - gain * crop.mean())
        logits = self._paper.run(cv2.flip(crop, 1) if self._mirror else crop)[0].ravel()
        return float(logits[_LIVE] - logits[_PRINT])


def _is_grey_or_grainy(image: Image) -> bool:
    """Of the whole picture, so that it describes the camera and not what is held up to it."""
    pixels, neighbours = image[::8, :-2:8].astype(np.int16), image[::8, 2::8].astype(np.int16)
    colour = np.percentile(np.ptp(pixels, axis=2), 95)
    return bool(colour <= 4 or np.percentile(abs(pixels - neighbours)[..., 1], 40) >= _GRAIN_GREY_LEVELS)


def _square(image: Image, face: Face, context: float) -> Image:
    """A square about the face, shrunk and shifted to fit the picture: the models never saw padding."""
    size = np.array(image.shape[1::-1])
    side = max(1, int(min(face.size_px * context, *size)))
    left, top = np.clip(face.centre - side / 2, 0, size - side).astype(int)
    return image[top : top + side, left : left + side]
