"""Whether a face is good enough to be judged, and if not, why."""

import cv2
import numpy as np

from mgface_edge.domain import Face, Image
from mgface_edge.face.align import ALIGNED, as_complex, similarity
from mgface_edge.reasons import Reason

LEAST_SIZE_PX = 40
# Each of the next three passes 99% of the training faces, real masks included.
LEAST_CONFIDENCE = 0.72
MOST_TURN = 0.6
LEAST_SHARPNESS = 0.06
LEAST_CONTRAST = 4
_MUST_SHOW = np.append(ALIGNED[:2] + np.array([-11 - 9j, 11 - 9j]), ALIGNED[3:])


def find_flaw(image: Image, face: Face, crop: Image) -> Reason | None:
    if face.size_px < LEAST_SIZE_PX:
        return Reason.TOO_SMALL
    if _is_clipped(image, face):
        return Reason.CLIPPED
    if abs(turn_of(face)) > MOST_TURN:
        return Reason.TURNED_AWAY
    contrast, sharpness = eye_detail(crop)
    if face.confidence < LEAST_CONFIDENCE or contrast < LEAST_CONTRAST:
        return Reason.UNCLEAR_FACE
    return Reason.BLURRED if sharpness < LEAST_SHARPNESS else None


def turn_of(face: Face) -> float:
    """How far the nose is to one side of the eyes' middle, in eye distances: 0 when facing the camera."""
    left, right, nose = as_complex(face.landmarks[:3])
    return float(((nose - (left + right) / 2) / (right - left + 1e-6)).real)


def eye_detail(crop: Image) -> tuple[float, float]:
    """Round the eyes, which a mask leaves alone: the contrast in grey levels, and the share of it in fine detail."""
    grey = cv2.cvtColor(crop[34:62, 24:88], cv2.COLOR_BGR2GRAY).astype(np.float32)
    # Without the sensor's noise, which would pass for detail.
    eyes = cv2.GaussianBlur(grey, (0, 0), 0.8)
    contrast = float(eyes.std())
    return contrast, float(cv2.Laplacian(eyes, cv2.CV_32F)[2:-2, 2:-2].std()) / (contrast + 1)


def _is_clipped(image: Image, face: Face) -> bool:
    """Whether a brow, an eye's outer corner or the mouth lies outside the picture."""
    turn, shift = similarity(face)
    points = (_MUST_SHOW - shift) / turn
    height, width = image.shape[:2]
    return bool(((points.real < 0) | (points.real > width) | (points.imag < 0) | (points.imag > height)).any())
