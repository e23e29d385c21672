"""Depth from motion. Two pictures of a print differ by a smooth warp, even if it bends; two of a face do not.

What is left over is the parallax of the nose, brows and glasses, and blinks, glances and speech.
"""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from mgface_edge.domain import Face, Floats, Image
from mgface_edge.face.align import similarity, warp
from mgface_edge.face.scene import Detection
from mgface_edge.face.view import band_pass, local_mean

_SIDE_PX = 96
_ZOOM = 0.9  # of an aligned crop: the eyes are 32 px apart
_MIN_FACE_PX = 32
_KEY_SECONDS = 0.1
_MAX_KEY_AGE_SECONDS = 2.5
_WINDOW_PX = 9
_MIN_CORRELATION = 0.4
_NOISE_SHARE = 0.15  # of a window's noise that looks like movement: the most that flat prints in grain showed
# What tells that one side of a picture was covered. 95% of the pairs of a live face are more even than this.
_MAX_CONTRAST_TILT = 0.3
_MAX_NOISE_TILT = 3.5
_HARMLESS_BLUR = 0.06  # the median change in log sharpness of a live face
_PX_PER_BLUR = 0.8  # what more of it added on jerked prints

_DOWN, _ACROSS = np.mgrid[:_SIDE_PX, :_SIDE_PX].astype(np.float32)
_X, _Y = (_ACROSS - 48) / 30, (_DOWN - 45) / 30
# Well inside the face, since the room moves behind a cut-out and a mask can slide on a print.
_BARE = ((_X / 0.92) ** 2 + (_Y / 1.15) ** 2 < 1) & (_DOWN >= 20)
_ABOVE_MASK = _BARE & (_DOWN < 40)
# Perspective, and paper that is bent or twisted.
_WARPS = np.stack([np.ones_like(_X), _X, _Y, _X * _X, _X * _Y, _Y * _Y, _X**3, _X * _X * _Y], axis=-1)


@dataclass(frozen=True, eq=False)
class _Patch:
    """The upright face. Every array is (96, 96)."""

    at: float
    edges: Floats
    contrast: Floats
    levelled: Image
    """uint8, with the same contrast everywhere."""

    @staticmethod
    def of(image: Image, face: Face, at: float) -> "_Patch":
        turn, shift = similarity(face)
        twice = warp(image, 2 * _ZOOM * turn, 2 * _ZOOM * (shift - (56 + 66j)) + _SIDE_PX * (1 + 1j), 2 * _SIDE_PX)
        grey = cv2.resize(cv2.cvtColor(twice, cv2.COLOR_BGR2GRAY), (_SIDE_PX, _SIDE_PX), interpolation=cv2.INTER_AREA)
        edges = band_pass(grey, 0.8, 2.3)
        contrast = np.sqrt(np.maximum(local_mean(edges * edges, 19), 0)) + 0.008
        return _Patch(at, edges, contrast, np.clip(128 + 40 * edges / contrast, 0, 255).astype(np.uint8))


class DepthFromMotion:
    """Keeps a few seconds of the nearest face, from when it is still too far off to be recognised."""

    def __init__(self) -> None:
        self._keys: deque[_Patch] = deque()
        self._turns = 0

    def watch(self, detection: Detection) -> None:
        at = detection.at
        self.forget_before(max(detection.steady_since, at - _MAX_KEY_AGE_SECONDS))
        due = not self._keys or at - self._keys[-1].at >= _KEY_SECONDS * (0.5 if len(self._keys) < 3 else 2)
        if due and detection.face.size_px >= _MIN_FACE_PX:
            self._keys.append(_Patch.of(detection.frame.image, detection.face, at))

    def forget_before(self, at: float) -> None:
        while self._keys and self._keys[0].at < at:
            self._keys.popleft()

    def measure(self, detection: Detection, masked: bool) -> float | None:
        """The movement that no sheet of paper explains, in pixels. None with nothing to compare with."""
        earlier = [key for key in self._keys if key.at < detection.at]
        if not earlier:
            return None
        newest = self._keys[-1]
        patch = newest if newest.at == detection.at else _Patch.of(detection.frame.image, detection.face, detection.at)
        # The older ones take turns, so that one spoilt picture does not spoil every measurement.
        self._turns += 1
        key = earlier[self._turns % max(len(earlier) * 2 // 3, min(len(earlier), 2))]
        return _unexplained_px(key, patch, _ABOVE_MASK if masked else _BARE)


def _unexplained_px(key: _Patch, patch: _Patch, region: Floats) -> float | None:
    halves = [region & (_X < 0), region & (_X > 0)]
    left, right = (np.log((key.edges[half].std() + 1e-6) / (patch.edges[half].std() + 1e-6)) for half in halves)
    if abs(left - right) > _MAX_CONTRAST_TILT or (registered := _register(key, patch, region)) is None:
        return None
    difference, across, down = (layer * region for layer in registered)
    xx, xy, yy, xd, yd, dd = (
        local_mean(product, _WINDOW_PX)
        for product in (across**2, across * down, down**2, across * difference, down * difference, difference**2)
    )
    # In each window, the part of the difference that a shift explains. The rest is noise, blur or changed light.
    moved = (yy * xd**2 - 2 * xy * xd * yd + xx * yd**2) / ((xx + 1e-4) * (yy + 1e-4) - xy**2)
    rest = dd - moved
    noise = np.median(rest[region]) + 0.003
    if max(rest[half].mean() for half in halves) > _MAX_NOISE_TILT * noise:
        return None
    # Both halves must move: a finger or a glint on a print is on one side.
    both = min(np.percentile(moved[half], 80) for half in halves)
    moved_px = np.sqrt(max(both - _NOISE_SHARE * noise, 0) / (np.mean((xx + yy)[region]) + 1e-6))
    blur = abs(_log_sharpness(key, region) - _log_sharpness(patch, region)).max()
    return float(max(moved_px - _PX_PER_BLUR * max(blur - _HARMLESS_BLUR, 0), 0))


def _log_sharpness(patch: _Patch, region: Floats) -> Floats:
    """Across and down."""
    slopes = [cv2.Sobel(patch.edges, cv2.CV_32F, dx, 1 - dx)[region].std() for dx in (1, 0)]
    return np.log((np.array(slopes) + 1e-6) / (patch.edges[region].std() + 1e-6))


def _register(key: _Patch, patch: _Patch, region: Floats) -> tuple[Floats, Floats, Floats] | None:
    """The difference after the best smooth warp, gain and blur, and the picture's gradients across and down."""
    points = np.stack([_ACROSS, _DOWN], axis=-1)[::6, ::6][region[::6, ::6]]
    found, _, _ = cv2.calcOpticalFlowPyrLK(
        key.levelled, patch.levelled, points, points.copy(), winSize=(15, 15), maxLevel=2, criteria=(3, 8, 0.05)
    )
    affine, _ = cv2.estimateAffine2D(points, found, ransacReprojThreshold=1.5)
    if affine is None:
        return None
    places = (np.stack([_ACROSS, _DOWN, np.ones_like(_X)], axis=-1) @ affine.T).astype(np.float32)
    wanted, warps, count = key.edges / key.contrast, _WARPS[region], _WARPS.shape[-1]
    for _ in range(4):
        got = cv2.remap(patch.edges, places, None, cv2.INTER_CUBIC) / key.contrast  # type: ignore[call-overload]
        got *= wanted[region].std() / (got[region].std() + 1e-6)
        mean, difference = (got + wanted) / 2, wanted - got
        across, down, *blurs = (
            cv2.Sobel(mean, cv2.CV_32F, dx, dy, scale=1 / 8) for dx, dy in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
        )
        light = np.stack([mean, mean * _X, mean * _Y, *blurs], axis=-1)[region]
        causes = np.hstack([across[region][:, None] * warps, down[region][:, None] * warps, light])
        normal = causes.T @ causes + 0.01 * np.eye(causes.shape[1])
        amounts = np.linalg.solve(normal, causes.T @ difference[region]).astype(np.float32)
        places += _WARPS @ amounts[: 2 * count].reshape(2, count).T
    if not np.mean(wanted[region] * got[region]) > _MIN_CORRELATION * np.mean(wanted[region] ** 2):
        return None
    difference[region] -= causes @ amounts
    return difference, across, down
