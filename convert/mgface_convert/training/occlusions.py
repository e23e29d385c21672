"""Varied masks, glasses, headwear and hands, drawn on aligned portraits for training and for measuring."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from mgface_edge.domain import Floats, Image
from mgface_edge.face.align import CROP_PX
from mgface_edge.face.drawn_mask import MaskShape, overlay

# The height of a mask's upper edge on the nose, in crop pixels.
WORN = {"usual": (55, 68), "high": (50, 56), "under_nose": (77, 85), "under_chin": (102, 110)}
COMMON_COLOURS_BGR = [(240, 240, 240), (230, 200, 160), (220, 170, 100), (25, 25, 25), (190, 200, 140), (130, 130, 130)]


def wear_mask(portrait: Image, rng: Generator, worn: str = "usual", real: Sequence[Image] = ()) -> Image:
    """`portrait` is an aligned crop with any margin. `real` are such portraits in real masks, to take cloth from."""
    side = len(portrait)
    margin = (side - CROP_PX) // 2
    top, turn = rng.uniform(*WORN[worn]), rng.normal(0, 3)
    shape = MaskShape(
        top=top,
        droop=rng.uniform(0, 20) if top < 75 else rng.uniform(-12, 3),
        peak=rng.uniform(0.8, 2.5),
        left=rng.uniform(6, 22) + turn,
        right=rng.uniform(90, 106) + turn,
        middle=56 - 2 * turn,
        bottom=max(rng.uniform(112, 130), top + 24),
        jaw=rng.uniform(1.8, 4.5),
    )
    cloth = _real_cloth(real[int(rng.integers(len(real)))], rng) if real and rng.random() < 0.4 else _cloth(side, rng)
    picture = portrait.copy()
    if rng.random() < 0.6:
        colour = (230, 230, 230) if rng.random() < 0.6 else cloth[side // 2, side // 2].tolist()
        for edge, outward in ((shape.left, -1), (shape.right, 1)):
            start = np.array([edge, top + shape.droop + 1]) + margin
            end = start + np.array([outward * rng.uniform(4, 14), -rng.uniform(4, 16)])
            cv2.line(picture, start.astype(int), end.astype(int), colour, int(rng.integers(1, 3)), cv2.LINE_AA)
    cover = shape.cover(side, margin)
    if rng.random() < 0.5:
        picture = overlay(picture, np.zeros(3), cv2.blur(cover, (7, 7))[..., None] * rng.uniform(0, 0.5))
    return overlay(picture, cloth, cover)


def wear_sunglasses(portrait: Image, rng: Generator) -> Image:
    margin = (len(portrait) - CROP_PX) // 2
    cover = np.zeros(portrait.shape[:2], np.uint8)
    radii, height = (int(rng.integers(14, 19)), int(rng.integers(9, 15))), int(rng.integers(51, 55)) + margin
    for eye in (37, 75):
        cv2.ellipse(cover, (eye + margin, height), radii, 0, 0, 360, 255, -1, cv2.LINE_AA)
    cv2.line(cover, (12 + margin, height - 4), (100 + margin, height - 4), 255, int(rng.integers(1, 4)))
    lens = rng.uniform(5, 45) + rng.uniform(0, 15, 3) + 12 * smooth_noise(len(portrait), 12, rng)
    return overlay(portrait, lens, cover[..., None] / np.float32(255) * rng.uniform(0.92, 1))


def wear_heavy_frames(portrait: Image, rng: Generator) -> Image:
    margin = (len(portrait) - CROP_PX) // 2
    picture, colour = portrait.copy(), rng.uniform(10, 35, 3).tolist()
    radii, height = (int(rng.integers(16, 19)), int(rng.integers(10, 14))), 53 + margin
    for eye, outward in ((36 + margin, -1), (76 + margin, 1)):
        cv2.ellipse(picture, (eye, height), radii, 0, 0, 360, colour, 2, cv2.LINE_AA)
        for start, end in ((radii[0], 26), (-radii[0], -20)):
            cv2.line(picture, (eye + outward * start, height - 4), (eye + outward * end, height - 4), colour, 3)
    return picture


def wear_cap(portrait: Image, rng: Generator) -> Image:
    """Pulled down to the brows, with its shadow."""
    margin = (len(portrait) - CROP_PX) // 2
    cover = np.zeros((*portrait.shape[:2], 1), np.float32)
    cv2.ellipse(cover, (56 + margin, int(rng.integers(6, 13)) + margin), (58, 30), 0, 0, 360, 1, -1)
    shaded = overlay(portrait, np.zeros(3), 0.7 * cv2.blur(cover, (1, 31))[..., None])
    return overlay(shaded, _cloth(len(portrait), rng), cover)


def wear_scarf(portrait: Image, rng: Generator) -> Image:
    """A headscarf, which leaves an oval from the forehead to the chin."""
    margin = (len(portrait) - CROP_PX) // 2
    cover = np.ones((*portrait.shape[:2], 1), np.float32)
    cv2.ellipse(cover, (56 + margin, 68 + margin), (int(rng.integers(34, 39)), 46), 0, 0, 360, 0, -1)
    return overlay(portrait, _cloth(len(portrait), rng), cover)


def borrow_sunglasses(portrait: Image, wearer: Image, rng: Generator) -> Image:
    """Real sunglasses, cut from another aligned portrait of the same size, so that the face says nothing of them."""
    margin = (len(portrait) - CROP_PX) // 2
    cover = np.zeros(portrait.shape[:2], np.float32)
    for eye in (36, 76):
        cv2.ellipse(cover, (eye + margin, 54 + margin), (int(rng.integers(21, 27)), 17), 0, 0, 360, 1, -1)
    return overlay(portrait, wearer, cv2.blur(cover, (7, 7))[..., None])


def hold_hand(portrait: Image, rng: Generator, over: str) -> Image:
    """Four fingers and a palm in the face's own colour, over its "eyes" or its "mouth"."""
    side = len(portrait)
    margin = (side - CROP_PX) // 2
    skin = np.median(portrait[margin + 60 : margin + 75, margin + 30 : margin + 82], axis=(0, 1)) * rng.uniform(
        0.8, 1.15
    )
    picture = portrait.copy()
    direction = np.exp(1j * (rng.normal(0, 0.15) + np.pi * rng.integers(2)))
    middle = complex(56, 50 if over == "eyes" else 92) + margin * (1 + 1j)
    for finger in np.arange(4) - 1.5:
        root = middle + direction * (-60 + 11j * finger)
        start, tip = [(int(end.real), int(end.imag)) for end in (root, root + direction * rng.uniform(88, 104))]
        cv2.line(picture, start, tip, (skin * 0.65).tolist(), 13, cv2.LINE_AA)
        cv2.line(picture, start, tip, (skin * rng.uniform(0.92, 1.08)).tolist(), 9, cv2.LINE_AA)
    return picture


def smooth_noise(side: int, cells: int, rng: Generator, channels: int = 1) -> Floats:
    noise = rng.standard_normal((cells, cells, channels), np.float32)
    return cv2.resize(noise, (side, side), interpolation=cv2.INTER_CUBIC).reshape(side, side, channels)


def _cloth(side: int, rng: Generator) -> Floats:
    common = COMMON_COLOURS_BGR[rng.integers(len(COMMON_COLOURS_BGR))] + rng.normal(0, 8, 3)
    colour = (common if rng.random() < 0.7 else rng.uniform(0, 255, 3)).astype(np.float32) * rng.uniform(0.6, 1.05)
    down, across = np.mgrid[:side, :side].astype(np.float32)[..., None] - side / 2
    light = 1 + rng.uniform(0, 0.12) * smooth_noise(side, 7, rng) - rng.uniform(0, 0.3) * (across / 45) ** 2
    if rng.random() < 0.5:
        pleats = (down + rng.normal(0, 0.004) * across**2) / rng.uniform(6, 16)
        light += rng.uniform(0.05, 0.25) * (pleats % 1 - 0.5)
    cloth = (colour + 10) * light
    if rng.random() < 0.25:
        pattern = smooth_noise(side, int(rng.integers(10, 60)), rng) > rng.uniform(0, 1)
        cloth = np.where(pattern, rng.uniform(0, 255, 3).astype(np.float32) * light, cloth)
    if rng.random() < 0.2:
        valve = (across - rng.uniform(-25, 25)) ** 2 + (down - rng.uniform(22, 42)) ** 2 < rng.uniform(5, 11) ** 2
        cloth = np.where(valve, rng.uniform(0, 255) * light, cloth)
    return cloth


def _real_cloth(masked_portrait: Image, rng: Generator) -> Floats:
    """The middle of a real mask, enlarged so that none of its wearer shows inside a drawn outline."""
    margin = (len(masked_portrait) - CROP_PX) // 2
    zoom = cv2.getRotationMatrix2D((56.0 + margin, 96.0 + margin), rng.normal(0, 4), rng.uniform(1.3, 1.7))
    cloth = cv2.warpAffine(masked_portrait, zoom, masked_portrait.shape[:2], borderMode=cv2.BORDER_REFLECT)
    return cloth * np.float32(rng.uniform(0.7, 1.05))
