"""Puts a camera's picture right: its shape, which way is up, and the part to watch."""

import math

import cv2
import numpy as np

from mgface_edge.camera.settings import CameraSettings
from mgface_edge.domain import Image

_TURNS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_USUAL_SHAPES = {"16:9": 16 / 9, "4:3": 4 / 3}


def reframe(image: Image, settings: CameraSettings) -> Image:
    if settings.aspect_ratio:
        across, down = map(int, settings.aspect_ratio.split(":"))
        image = with_width(image, len(image) * across / down)
    if settings.rotation:
        image = cv2.rotate(image, _TURNS[settings.rotation])
    if settings.mirror:
        image = cv2.flip(image, 1)
    if settings.region:
        left, top, right, bottom = np.rint(np.multiply(settings.region, image.shape[1::-1] * 2)).astype(int)
        image = np.ascontiguousarray(image[top : max(bottom, top + 1), left : max(right, left + 1)])
    return image


def with_width(image: Image, width: float) -> Image:
    return image if round(width) == image.shape[1] else cv2.resize(image, (round(width), len(image)))


def likely_aspect_ratio(image: Image, settings: CameraSettings) -> str | None:
    """For a picture from `reframe` that a recorder seems to have stored at half its width."""
    if settings.aspect_ratio or settings.region or settings.rotation:
        return None
    doubled = 2 * image.shape[1] / len(image)
    return next((name for name, shape in _USUAL_SHAPES.items() if math.isclose(doubled, shape, rel_tol=0.03)), None)
