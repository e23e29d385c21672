"""Draws a face mask on an aligned crop."""

from dataclasses import dataclass

import cv2
import numpy as np

from mgface_edge.domain import Floats, Image
from mgface_edge.face.align import CROP_PX


@dataclass(frozen=True)
class MaskShape:
    """In pixels of an aligned crop, where the eyes are at height 52, the nose's tip at 72 and the mouth at 92."""

    top: float = 61
    droop: float = 7
    """How much lower the upper edge is at the ears than on the nose."""
    peak: float = 1.3
    """1 gives a pointed upper edge, 2 a round one."""
    left: float = 13
    right: float = 99
    middle: float = 56
    bottom: float = 122
    jaw: float = 2.6
    """2 gives an oval lower edge, 4 a squarish one."""

    def cover(self, side_px: int, margin_px: int = 0) -> Floats:
        """(side, side, 1): 1 where the mask is, 0 where it is not."""
        along = np.linspace(-1, 1, 33)
        across = self.middle + along * np.where(along < 0, self.middle - self.left, self.right - self.middle)
        ears = self.top + self.droop
        upper = self.top + self.droop * abs(along) ** self.peak
        lower = ears + (self.bottom - ears) * (1 - abs(along) ** self.jaw) ** (1 / self.jaw)
        outline = np.r_[np.c_[across, upper], np.c_[across, lower][::-1]] + margin_px
        cover = np.zeros((side_px, side_px), np.uint8)
        cv2.fillPoly(cover, [np.round(outline * 16).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
        return cover[..., None].astype(np.float32) / 255


_COVER = MaskShape().cover(CROP_PX)
_CLOTHS_BGR = np.array([(225, 200, 170), (40, 40, 40)])


def views_of(crop: Image) -> list[Image]:
    """The crop and its mirror image, then each under a drawn mask."""
    bare = [crop, cv2.flip(crop, 1)]
    return bare + [overlay(view, cloth, _COVER) for view, cloth in zip(bare, _CLOTHS_BGR, strict=True)]


def overlay(picture: Image, cloth: Floats, cover: Floats) -> Image:
    """`cloth` is a colour, or a picture of the same size."""
    return np.clip(picture + cover * (np.asarray(cloth, np.float32) - picture), 0, 255).astype(np.uint8)
