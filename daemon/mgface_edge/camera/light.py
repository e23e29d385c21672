"""Whether the doorway is lit well enough to see a face in."""

from typing import Literal

import cv2
import numpy as np

from mgface_edge.domain import Image

# Grey levels and shares chosen by eye, not fitted: they give advice and refuse nobody.
_DARK = 40
_DIM = 100
_BURNT_OUT = 250
_BACKLIT_SHARE = 0.2
_GLARE_SHARE = 0.5


def light_of(image: Image) -> Literal["dark", "glare", "ok"]:
    """A face stands in the middle of the picture."""
    grey = cv2.cvtColor(cv2.resize(image, (64, 64), interpolation=cv2.INTER_NEAREST), cv2.COLOR_BGR2GRAY)
    middle = grey[16:48, 16:48]
    backlit = np.mean(grey >= _BURNT_OUT) > _BACKLIT_SHARE and np.median(middle) < _DIM
    if backlit or np.mean(middle >= _BURNT_OUT) > _GLARE_SHARE:
        return "glare"
    return "dark" if np.median(middle) < _DARK else "ok"
