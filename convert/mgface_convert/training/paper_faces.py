"""Training pictures for the paper-face network. All are aligned portraits: (192, 192, 3) uint8, BGR."""

import cv2
import numpy as np
from numpy.random import Generator

from mgface_convert.training.augment import degrade, misalign
from mgface_convert.training.occlusions import smooth_noise
from mgface_edge.domain import Image


def printed(portrait: Image, rng: Generator) -> Image:
    """As a printer and a second camera leave it: softer, flatter and off colour."""
    picture = cv2.GaussianBlur(portrait, (0, 0), rng.uniform(0.3, 1.5)).astype(np.float32)
    grey = picture.mean(axis=2, keepdims=True)
    picture = grey + rng.uniform(0.5, 1.15) * (picture - grey)
    black, white = rng.uniform(0, 55), rng.uniform(170, 290)
    light = 1 + rng.uniform(0, 0.1) * smooth_noise(len(portrait), 3, rng)
    tint = rng.normal(1, 0.05, 3).astype(np.float32)
    return np.clip((black + picture * ((white - black) / 255)) * light * tint, 0, 255).astype(np.uint8)


def worn(paper: Image, wearer: Image, rng: Generator) -> Image:
    """The face cut from `paper`, in any shape from an oval to a sheet, in front of the wearer's."""
    side = len(paper)
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    squareness = rng.choice([2, 2, 2, 2.6, 4, 20])
    reach = (abs(np.cos(angles)) ** squareness + abs(np.sin(angles)) ** squareness) ** (-1 / squareness)
    reach *= 1 + rng.choice([0, 0.015]) * rng.standard_normal(len(angles))
    half_width = rng.uniform(44, 68)
    outline = reach * (half_width * np.cos(angles) + 1j * half_width * rng.uniform(1.15, 1.45) * np.sin(angles))
    outline = outline * np.exp(1j * rng.normal(0, 0.08)) + complex(*rng.normal([side / 2, side / 2 + 3], 4))
    cover = np.zeros((side, side), np.uint8)
    cv2.fillPoly(cover, [np.round(16 * np.c_[outline.real, outline.imag]).astype(np.int32)], 255, cv2.LINE_AA, 4)
    share = cv2.GaussianBlur(cover, (0, 0), rng.uniform(0.3, 1.3)).astype(np.float32) / 255
    return cv2.blendLinear(paper, misalign(wearer, rng, 3, side), share, 1 - share)


def on_a_phone(portrait: Image, behind: Image, rng: Generator) -> Image:
    side = len(portrait)
    half = np.array([rng.uniform(56, 84), rng.uniform(85, 140)])
    middle, bezel = rng.normal(side / 2, [5, 12]), rng.uniform(4, 14)
    layers = (np.full_like(portrait, rng.choice([15, 30, 50, 220])), bezel), (portrait, 0)
    picture, angle = np.ascontiguousarray(np.rot90(behind, int(rng.integers(1, 4)))), rng.normal(0, 4)
    for layer, border in layers:
        corners = cv2.boxPoints((tuple(middle), tuple(2 * (half + border)), angle))
        cover = cv2.fillPoly(np.zeros((side, side), np.uint8), [corners.astype(np.int32)], 255, cv2.LINE_AA)
        share = cover.astype(np.float32) / 255
        picture = cv2.blendLinear(layer, picture, share, 1 - share)
    return picture


def beside_a_frame(portrait: Image, rng: Generator) -> Image:
    """A door frame, a wall or the picture's own edge, on one side of the head or above it."""
    picture = portrait.copy()
    colour = rng.uniform(0, 255) * rng.normal(1, 0.08, 3) * (rng.random() < 0.7)
    np.rot90(picture, int(rng.integers(4)))[:, : rng.integers(8, 44)] = np.clip(colour, 0, 255)
    return picture


def filmed(portrait: Image, rng: Generator) -> Image:
    """Through any door's camera: live and paper faces get the same, so that none of it tells them apart."""
    picture = misalign(portrait, rng, 1.5, len(portrait))
    if rng.random() < 0.3:
        picture = (
            printed(picture, rng) if rng.random() < 0.5 else cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 2))
        )
    levels = degrade(picture, rng).astype(np.float32) * np.float32(np.exp(rng.normal(0, 0.2)))
    if rng.random() < 0.2:
        levels = cv2.cvtColor(levels @ rng.dirichlet([1, 2, 3]).astype(np.float32), cv2.COLOR_GRAY2BGR)
    if rng.random() < 0.3:
        levels += rng.uniform(2, 12) * rng.standard_normal((*levels.shape[:2], 1), np.float32)
    return np.clip(levels, 0, 255).astype(np.uint8)
