"""New people made from the training faces, and the wear that a door's camera adds."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from mgface_convert.training.occlusions import hold_hand, smooth_noise, wear_mask
from mgface_edge.domain import Image


def mirror(picture: Image) -> Image:
    return cv2.flip(picture, 1)


def invent_person(first: Image, second: Image, rng: Generator) -> Image:
    """Parts of two aligned faces, reshaped. Both are done alike on left and right, so that it stays a face."""
    side = len(first)
    second = np.clip(second * (first.mean((0, 1)) / (second.mean((0, 1)) + 1)).astype(np.float32) ** 0.7, 0, 255)
    parts = smooth_noise(side, int(rng.integers(4, 9)), rng)
    share = 1 / (1 + np.exp(-rng.uniform(0.5, 3) * (parts + parts[:, ::-1])))
    blend = (first + share * (second - first)).astype(np.uint8)
    bend = smooth_noise(side, int(rng.integers(5, 10)), rng, channels=2)
    bend = rng.uniform(0.3, 1.3) * (bend + bend[:, ::-1] * np.array([-1, 1], np.float32))
    grid = np.dstack(np.meshgrid(*[np.arange(side, dtype=np.float32)] * 2))
    return cv2.remap(blend, grid + bend, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def misalign(picture: Image, rng: Generator, amount: float, side_px: int) -> Image:
    """The middle of `picture`, placed as imperfect landmarks would place it."""
    middle = (len(picture) - 1) / 2
    matrix = cv2.getRotationMatrix2D(
        (middle, middle), amount * rng.normal(0, 1.5), np.exp(amount * rng.normal(0, 0.025))
    )
    matrix[:, 2] = matrix[:, 2] + amount * rng.normal(0, 0.9, 2) + (side_px - len(picture)) / 2
    return cv2.warpAffine(picture, matrix, (side_px, side_px), flags=cv2.INTER_CUBIC)


def wear_anything(picture: Image, rng: Generator, real: Sequence[Image]) -> Image:
    """Mostly a mask as it should be worn; now and then one worn badly, or a hand."""
    worn = rng.choice(["usual", "high", "under_nose", "under_chin", "hand"], p=[0.84, 0.06, 0.06, 0.02, 0.02])
    return hold_hand(picture, rng, "mouth") if worn == "hand" else wear_mask(picture, rng, worn, real)


def degrade(picture: Image, rng: Generator) -> Image:
    if rng.random() < 0.2:
        factor = rng.uniform(0.35, 0.9)
        small = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        picture = cv2.resize(small, picture.shape[1::-1])
    if rng.random() < 0.6:
        levels = (np.arange(256)[:, None] / 255) ** np.exp(rng.normal(0, 0.25))
        curve = 255 * levels * rng.uniform(0.7, 1.15) * rng.normal(1, 0.05, 3) + rng.uniform(-10, 20)
        picture = cv2.LUT(picture, np.clip(curve, 0, 255).astype(np.uint8)[None])
    if rng.random() < 0.25:
        encoded = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 90))])[1]
        picture = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return picture
