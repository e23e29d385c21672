"""The camera's view reduced to its edges, which lighting hardly changes, and the comparison of two such views."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from mgface_edge.domain import Face, Floats, Image

WIDTH, HEIGHT = 160, 120
PIXELS = WIDTH * HEIGHT
_WINDOW_PX = 11
_MIN_CONTRAST = 0.012  # in log grey: an edge of about 6%
_MIN_CORRELATION = 0.75
_USABLE_GREY = (6, 250)
_MAX_SHAKE_PX = 8
_DOWN, _ACROSS = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


def band_pass(grey: Image, fine_px: float, coarse_px: float) -> Floats:
    """Of the logarithm, so that exposure cancels. The offset keeps the noise in shadows down."""
    levels = np.log(grey.astype(np.float32) + 12)
    return cv2.GaussianBlur(levels, (0, 0), fine_px) - cv2.GaussianBlur(levels, (0, 0), coarse_px)


def local_mean(values: Floats, side_px: int = _WINDOW_PX) -> Floats:
    return cv2.blur(values.astype(np.float32, copy=False), (side_px, side_px))


@dataclass(frozen=True, eq=False)
class View:
    """Every array is (HEIGHT, WIDTH)."""

    edges: Floats
    usable: Floats
    """False where the picture is black or burnt out, or was left out."""

    @staticmethod
    def of(image: Image, without: Iterable[Face] = ()) -> "View":
        grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        usable = local_mean((grey >= _USABLE_GREY[0]) & (grey <= _USABLE_GREY[1])) > 0.4
        edges = band_pass(grey, 0.8, 3)
        for face in without:
            head = np.hypot(*offsets_from(face, image)) < 0.8
            edges[head], usable[head] = 0, False
        return View(edges, usable)

    @staticmethod
    def median(views: Sequence["View"]) -> "View":
        """Without the sensor's noise and whatever passed through."""
        return View(np.median([view.edges for view in views], axis=0), np.all([view.usable for view in views], axis=0))

    @cached_property
    def energy(self) -> Floats:
        return local_mean(self.edges * self.edges)

    @cached_property
    def textured(self) -> Floats:
        return (self.energy > _MIN_CONTRAST**2) & self.usable

    @property
    def bold(self) -> Floats:
        """Where the edges are too strong to be noise."""
        return (self.energy > (3 * _MIN_CONTRAST) ** 2) & self.usable

    def matches(self, other: "View", either_sign: bool = False) -> Floats:
        """Where `other` shows this view's texture. Infrared light can swap an edge's light and dark sides."""
        correlation = local_mean(self.edges * other.edges) / np.sqrt(np.maximum(self.energy * other.energy, 1e-12))
        return ((abs(correlation) if either_sign else correlation) > _MIN_CORRELATION) & self.textured & other.usable

    def share_seen_in(self, other: "View", either_sign: bool = False) -> float:
        return int(self.matches(other, either_sign).sum()) / max(int((self.textured & other.usable).sum()), 1)

    def aligned_to(self, other: "View") -> "View":
        """Shifted as far as the camera has been shaken, if that makes it fit much better."""
        if (unshifted := self.share_seen_in(other)) > 0.6:
            return self
        shift, _ = cv2.phaseCorrelate(np.clip(self.edges, -0.05, 0.05), np.clip(other.edges, -0.05, 0.05))
        if not np.linalg.norm(shift) <= _MAX_SHAKE_PX:
            return self
        matrix = np.column_stack([np.eye(2), shift])
        edges, usable = (
            cv2.warpAffine(layer.astype(np.float32), matrix, (WIDTH, HEIGHT)) for layer in (self.edges, self.usable)
        )
        shifted = View(edges, usable > 0.5)
        return shifted if shifted.share_seen_in(other) > unshifted + 0.15 else self

    def patched(self, where: Floats, other: "View") -> "View":
        where = where & other.usable
        return View(np.where(where, other.edges, self.edges), self.usable | where)


def offsets_from(face: Face, image: Image) -> tuple[Floats, Floats]:
    """How far right of and below the face's centre each pixel of a view of `image` is, in face sizes."""
    (x, y), (height, width), size = face.centre.tolist(), image.shape[:2], face.size_px
    return ((_ACROSS + 0.5) * (width / WIDTH) - x) / size, ((_DOWN + 0.5) * (height / HEIGHT) - y) / size
