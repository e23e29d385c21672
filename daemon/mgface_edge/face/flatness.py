"""Depth from motion. Two pictures of a print differ by a smooth warp, even if it bends; two of a face do not.

What is left over is the parallax of the nose, brows and glasses, and blinks, glances and speech.
"""

import math
from collections import deque
from collections.abc import Sequence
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
_MIN_NOISE = 0.003
_MAX_NOISE_TILT = 2.5  # one half's over the other's: more tells that it was covered
_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.05)
_HARMLESS_BLUR = 0.06  # the median change in log sharpness of a live face
_PX_PER_BLUR = 0.8  # what more of it added on jerked prints

_DOWN, _ACROSS = np.mgrid[:_SIDE_PX, :_SIDE_PX].astype(np.float32)
_X, _Y = (_ACROSS - 48) / 30, (_DOWN - 45) / 30
# Well inside the face, since the room moves behind a cut-out and a mask can slide on a print.
_FACE = ((_X / 0.92) ** 2 + (_Y / 1.15) ** 2 < 1) & (_DOWN >= 20)
_EYES = _FACE & (_DOWN < 40)
# Without the bridge of the nose, where a mask is highest.
_ABOVE_MASK = (np.hypot(_X, (_DOWN - 36) / 23) < 1) & (np.minimum(31 + abs(_ACROSS - 48), 42) > _DOWN)
# Perspective, and paper that is bent or twisted.
_WARPS = np.stack([np.ones_like(_X), _X, _Y, _X * _X, _X * _Y, _X**3, _X * _X * _Y, _Y * _Y], axis=-1)
_PLACES = np.stack([_ACROSS, _DOWN, np.ones_like(_X)], axis=-1)


class _Region:
    """The part of a patch that is compared. Every array is cut down to its bounding box, with a margin."""

    def __init__(self, inside: Floats, zones: Sequence[Floats], warps: int, max_contrast_tilt: float) -> None:
        left, top, width, height = cv2.boundingRect(inside.astype(np.uint8))
        self.box = np.s_[top - 2 : top + height + 2, left - 2 : left + width + 2]
        self.inside, self.x, self.y = inside[self.box], _X[self.box], _Y[self.box]
        self.zones = [[zone[self.box] & side for side in (self.x < 0, self.x > 0)] for zone in zones]
        """The left and right halves of each zone. The first zone is the whole region."""
        self.warps = np.ascontiguousarray(_WARPS[self.box][..., :warps])
        self.points = _PLACES[::6, ::6, :2][inside[::6, ::6]]
        self.max_contrast_tilt = max_contrast_tilt
        """In log contrast. More tells that one side was covered: 95% of the pairs of a live face have less."""


_BARE = _Region(_FACE, (_FACE, _EYES), warps=8, max_contrast_tilt=0.3)
# In so low a strip, the last two warps could explain a blink.
_MASKED = _Region(_ABOVE_MASK, (_ABOVE_MASK,), warps=6, max_contrast_tilt=0.5)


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
        return _unexplained_px(key, patch, _MASKED if masked else _BARE)


def _unexplained_px(key: _Patch, patch: _Patch, region: _Region) -> float | None:
    inside, halves, pair = region.inside, region.zones[0], (key.edges[region.box], patch.edges[region.box])
    left, right = (_log_spread(pair[0][half]) - _log_spread(pair[1][half]) for half in halves)
    if abs(left - right) > region.max_contrast_tilt or (registered := _register(key, patch, region)) is None:
        return None
    difference, across, down = (layer * inside for layer in registered)
    xx, xy, yy, xd, yd, dd = (
        local_mean(product, _WINDOW_PX)
        for product in (across**2, across * down, down**2, across * difference, down * difference, difference**2)
    )
    # In each window, the part of the difference that a shift explains. The rest is noise, blur or changed light.
    moved = (yy * xd**2 - 2 * xy * xd * yd + xx * yd**2) / ((xx + 1e-4) * (yy + 1e-4) - xy**2)
    rest, slopes = dd - moved, xx + yy
    quieter, noisier = sorted(rest[half].mean() + _MIN_NOISE for half in halves)
    if noisier > _MAX_NOISE_TILT * quieter:
        return None
    moved_px = 0.0
    for halves in region.zones:
        zone = halves[0] | halves[1]
        # Both halves must move: a finger or a glint on a print is on one side.
        both = min(np.sort(moved[half])[int(0.8 * half.sum())] for half in halves)
        excess = both - _NOISE_SHARE * (np.median(rest[zone]) + _MIN_NOISE)
        moved_px = max(moved_px, math.sqrt(max(excess, 0) / (slopes[zone].mean() + 1e-6)))
    blur = float(abs(_log_sharpness(pair[0], inside) - _log_sharpness(pair[1], inside)).max())
    return max(moved_px - _PX_PER_BLUR * max(blur - _HARMLESS_BLUR, 0), 0)


def _log_spread(values: Floats) -> float:
    return math.log(values.std() + 1e-6)


def _log_sharpness(edges: Floats, inside: Floats) -> Floats:
    """Across and down."""
    slopes = [_log_spread(cv2.Sobel(edges, cv2.CV_32F, dx, 1 - dx)[inside]) for dx in (1, 0)]
    return np.array(slopes) - _log_spread(edges[inside])


def _register(key: _Patch, patch: _Patch, region: _Region) -> tuple[Floats, Floats, Floats] | None:
    """The difference after the best smooth warp, gain and blur, and the picture's gradients across and down."""
    found, _, _ = cv2.calcOpticalFlowPyrLK(
        key.levelled, patch.levelled, region.points, region.points.copy(), winSize=(15, 15), maxLevel=2, criteria=_STEPS
    )
    affine, _ = cv2.estimateAffine2D(region.points, found, ransacReprojThreshold=1.5)
    if affine is None:
        return None
    inside, contrast = region.inside, key.contrast[region.box]
    places = _PLACES[region.box] @ affine.T.astype(np.float32)
    wanted, warps, count = key.edges[region.box] / contrast, region.warps[inside], region.warps.shape[-1]
    for _ in range(4):
        got = cv2.remap(patch.edges, places[..., 0], places[..., 1], cv2.INTER_CUBIC) / contrast
        got *= wanted[inside].std() / (got[inside].std() + 1e-6)
        mean, difference = (got + wanted) / 2, wanted - got
        across, down, *blurs = (
            cv2.Sobel(mean, cv2.CV_32F, dx, dy, scale=1 / 8) for dx, dy in ((1, 0), (0, 1), (2, 0), (0, 2), (1, 1))
        )
        light = np.column_stack([layer[inside] for layer in (mean, mean * region.x, mean * region.y, *blurs)])
        causes = np.hstack([across[inside][:, None] * warps, down[inside][:, None] * warps, light])
        normal = causes.T @ causes + 0.01 * np.eye(causes.shape[1])
        amounts = np.linalg.solve(normal, causes.T @ difference[inside]).astype(np.float32)
        places += region.warps @ amounts[: 2 * count].reshape(2, count).T
    if not np.mean(wanted[inside] * got[inside]) > _MIN_CORRELATION * np.mean(wanted[inside] ** 2):
        return None
    difference[inside] -= causes @ amounts
    return difference, across, down
