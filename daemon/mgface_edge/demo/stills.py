"""A video in which still photos walk up to the door, one after another, and then a QR pass is held up."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from mgface_edge.domain import Face, Image

WIDTH, HEIGHT, FPS = 640, 480, 15
VISIT_SECONDS = 2.0
GAP_SECONDS = 2.0
"""Longer than it takes for an approach to end."""
FACE_PX = (130, 170)
WALL = (110, 110, 110)


def film(visitors: Sequence[tuple[Image, Face]], qr_pass: Image, path: Path) -> None:
    """Every frame has noise of its own, as a sensor's would: the daemon takes identical frames for a frozen camera."""
    noise = np.random.default_rng(0)
    empty = np.full((HEIGHT, WIDTH, 3), WALL, np.uint8)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), FPS, (WIDTH, HEIGHT))
    sizes, held_up = np.linspace(*FACE_PX, round(VISIT_SECONDS * FPS)), empty.copy()
    held_up[120:360, 200:440] = cv2.resize(qr_pass, (240, 240), interpolation=cv2.INTER_AREA)
    faces = [[_placed(image, face, size) for size in sizes] for image, face in visitors]
    for approach in [*faces, [held_up] * len(sizes)]:
        for frame in approach + [empty] * round(GAP_SECONDS * FPS):
            video.write(cv2.add(frame, noise.integers(0, 6, frame.shape, np.uint8)))
    video.release()


def _placed(image: Image, face: Face, size_px: float) -> Image:
    scale = size_px / face.size_px
    left, top = np.array([WIDTH, HEIGHT]) / 2 - face.centre * scale
    return cv2.warpAffine(image, np.array([[scale, 0, left], [0, scale, top]]), (WIDTH, HEIGHT), borderValue=WALL)
