"""Turns and scales a face onto the crop that the backbone expects."""

import cv2
import numpy as np

from mgface_edge.domain import Face, Floats, Image

CROP_PX = 112
# Where the five landmarks lie in an aligned crop, as x + iy.
ALIGNED = np.array([38.2946 + 51.6963j, 73.5318 + 51.5014j, 56.0252 + 71.7366j, 41.5493 + 92.3655j, 70.7299 + 92.2041j])


def as_complex(points: Floats) -> Floats:
    return points[..., 0] + 1j * points[..., 1]


def as_points(values: Floats) -> Floats:
    return np.stack([values.real, values.imag], axis=-1)


def similarity(face: Face) -> tuple[complex, complex]:
    """The least-squares `turn` and `shift` for which crop point = turn * picture point + shift."""
    points = as_complex(face.landmarks)
    middle = points.mean()
    centred = points - middle
    turn = np.vdot(centred, ALIGNED) / max(np.vdot(centred, centred).real, 1e-6)
    return complex(turn), complex(ALIGNED.mean() - turn * middle)


def align(image: Image, face: Face, margin_px: int = 0) -> Image:
    turn, shift = similarity(face)
    return warp(image, turn, shift + margin_px * (1 + 1j), CROP_PX + 2 * margin_px)


def warp(image: Image, turn: complex, shift: complex, side_px: int) -> Image:
    """A square picture in which each point of `image` lies at turn * point + shift."""
    step = int(0.8 / max(abs(turn), 1e-2))
    if step >= 2:
        # Bilinear sampling would alias, so first average the part that is needed down.
        corners = as_points((np.array([0, 1, 1j, 1 + 1j]) * side_px - shift) / turn)
        left, top = np.maximum(corners.min(0), 0).astype(int)
        right, bottom = np.maximum(corners.max(0) + 2 * step, 0).astype(int)
        part = image[top:bottom, left:right]
        if min(part.shape[:2]) >= step:
            image = cv2.resize(part, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
            shift += turn * (complex(left, top) + (step - 1) / 2 * (1 + 1j))
            turn *= step
    return cv2.warpAffine(image, affine_matrix(turn, shift), (side_px, side_px))


def affine_matrix(turn: complex, shift: complex) -> Floats:
    return np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
