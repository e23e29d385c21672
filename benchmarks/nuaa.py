"""The NUAA clips, as the benchmarks of the daemon use them."""

import runpy
import zlib
from pathlib import Path

import cv2
import numpy as np

from mgface_edge.face.detector import main_face

TUNING_PEOPLE = ("0001", "0003", "0004")


def clips(shared: Path, kind: str) -> list[tuple[str, Path]]:
    return [(clip.name[:4], clip) for clip in sorted((shared / "data/nuaa" / kind).glob("*.mp4"))]


def masked(frames, shared: Path, detector, name: str):
    """The frames with one of the test overlays, chosen by `name`, laid over the face."""
    wear = runpy.run_path(str(shared / "tools/wear_masks.py"))["wear"]
    overlays = sorted((shared / "data/mask_overlays").glob("*.png"))
    seed = zlib.crc32(name.encode())
    overlay = cv2.imread(str(overlays[seed % len(overlays)]), cv2.IMREAD_UNCHANGED)
    faces = [(frame, main_face(detector.find_in_photo(frame), frame)) for frame in frames]
    return [
        wear(frame, face.landmarks @ (1, 1j), overlay, np.random.default_rng(seed)) for frame, face in faces if face
    ]
