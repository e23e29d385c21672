"""Exposure for the face. A Pi camera meters the whole picture, so a face against daylight comes out dark."""

import math

import cv2
import numpy as np

from mgface_edge.domain import Floats, Image

# Grey levels chosen by eye, not fitted. The band is wide, so that skin of any tone in even light is left alone.
_DARKEST, _BRIGHTEST = 70, 200
_STEP_STOPS, _MOST_STOPS = 0.5, 2.0
_SETTLE_SECONDS = 0.25  # the camera's own control takes some frames to follow
_HOLD_SECONDS = 5.0


class FaceExposure:
    """Pure: times are passed in, from the monotonic clock."""

    def __init__(self) -> None:
        self._stops = 0.0
        self._metered_at = -math.inf

    def meter(self, image: Image, box: Floats, now: float) -> None:
        """`box` is left, top, width, height. Only the band of the eyes counts, since a mask may be white or black."""
        left, top, right, bottom = np.maximum(0, np.tile(box[:2], 2) + np.tile(box[2:], 2) * (0.2, 0.15, 0.8, 0.5))
        eyes = image[int(top) : int(bottom), int(left) : int(right)]
        if now - self._metered_at < _SETTLE_SECONDS or not eyes.size:
            return
        level = float(np.median(cv2.cvtColor(eyes, cv2.COLOR_BGR2GRAY)))
        step = _STEP_STOPS * ((level < _DARKEST) - (level > _BRIGHTEST))
        self._stops, self._metered_at = min(max(self.stops(now) + step, -_MOST_STOPS), _MOST_STOPS), now

    def stops(self, now: float) -> float:
        """To add to the camera's own exposure. It returns to 0 once the face has gone."""
        return self._stops if now - self._metered_at < _HOLD_SECONDS else 0.0
