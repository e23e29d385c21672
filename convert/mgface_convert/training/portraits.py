"""The training faces, aligned with a margin and split by person."""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2

from mgface_convert.network import Network
from mgface_edge.domain import Image
from mgface_edge.face.align import CROP_PX, align
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.people.enrolment.photos import read_photo

Accessory = Literal["sunglasses", "tinted_lenses", "heavy_frames", "cap"]
"""Tinted lenses leave the eyes half seen, so they count neither as covered nor as clear."""

MARGIN_PX = 40
# People with several photos are the only members to calibrate on, so more of them are held out.
HELD_OUT_PERCENT = {"one photo": 25, "several": 40}


@dataclass(frozen=True, eq=False)
class Portrait:
    person: str
    group: str
    """The set that it came from. The stranger rate must hold in each."""
    picture: Image
    """An aligned crop with MARGIN_PX more on every side."""
    held_out: bool
    """Kept from all that could learn a person by heart, so that thresholds set on it hold for new people."""
    accessory: Accessory | None = None


def trim(picture: Image, margin_px: int = 0) -> Image:
    """The middle of a portrait: its crop, and `margin_px` round it."""
    cut = (len(picture) - CROP_PX) // 2 - margin_px
    return picture[cut : len(picture) - cut, cut : len(picture) - cut]


def as_input(crop: Image, network: Network) -> Image:
    return cv2.resize(crop, network.input_shape[1::-1])


def is_held_out(person: str, photos: int) -> bool:
    return zlib.crc32(person.encode()) % 100 < HELD_OUT_PERCENT["several" if photos > 1 else "one photo"]


def read_portraits(
    detector: Detector,
    group: str,
    photos: Sequence[tuple[str, Path]],
    accessories: Mapping[Path, Accessory] | None = None,
) -> list[Portrait]:
    """`photos` are pairs of person and file. One with no face is left out."""
    counts = Counter(person for person, _ in photos)
    portraits = []
    for person, path in photos:
        image = read_photo(path)
        if face := main_face(detector.find_in_photo(image), image):
            held_out = is_held_out(person, counts[person])
            picture, worn = align(image, face, MARGIN_PX), (accessories or {}).get(path)
            portraits.append(Portrait(f"{group}/{person}", group, picture, held_out, worn))
    return portraits
