"""A photo of whoever sits at the camera."""

import time
from collections.abc import Callable

from mgface_edge.camera.feed import open_feed
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.domain import Image
from mgface_edge.errors import UserError
from mgface_edge.reasons import ADVICE, Reason
from mgface_edge.vision.align import align
from mgface_edge.vision.detector import Detector, main_face
from mgface_edge.vision.quality import find_flaw

PATIENCE_SECONDS = 30
GOOD_FRAMES = 10
"""The last of them is kept: by then the exposure has settled."""


def photograph_sitter(camera: CameraSettings, detector: Detector, say: Callable[[str], object]) -> Image:
    good, advised = 0, set()
    with open_feed(camera) as feed:
        deadline = time.monotonic() + PATIENCE_SECONDS
        for frame in feed:
            if time.monotonic() > deadline:
                break
            if frame is None:
                continue
            face = main_face(detector.find_in_photo(frame.image), frame.image)
            flaw = find_flaw(frame.image, face, align(frame.image, face)) if face else Reason.NO_FACE
            good += flaw is None
            if good == GOOD_FRAMES:
                return frame.image
            if flaw and flaw not in advised:
                advised.add(flaw)
                say(f"   Please {ADVICE[flaw]}.")
    raise UserError("The camera saw no clear face", "Sit in good light, look at it, and try again.")
