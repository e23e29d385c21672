"""Scenes with their own doorway, which anti-spoofing needs. Each is a list of 640x480 frames at FPS.

`write_video(path, live(bundle, photo), FPS)` opens the door for whoever is enrolled from `photo`.
"""

from functools import cache

import cv2
import numpy as np

from mgface_edge.face.detector import Detector, main_face
from support.cameras import SIZE, read_video

FPS = 10
EMPTY_SECONDS = 2
FACE_PX = 130
_DOWN, _ACROSS = np.mgrid[: SIZE[1], : SIZE[0]].astype(np.float32)
_NOISE = np.random.default_rng(0).integers(0, 4, (SIZE[1] + 50, SIZE[0], 3), np.uint8)


@cache
def room(seed=0):
    """Shelves and boxes. Another seed is another room."""
    rng = np.random.default_rng(seed)
    picture = np.full((*SIZE[::-1], 3), 170, np.uint8)
    for _ in range(160):
        corner, colour = rng.integers(-20, SIZE), rng.uniform(70, 220) + rng.normal(0, 12, 3)
        cv2.ellipse(picture, (corner.tolist(), rng.uniform(15, 90, 2).tolist(), rng.uniform(0, 180)), colour, -1)
    return cv2.GaussianBlur(picture, (0, 0), 2)


def filmed(frames):
    """With a sensor's noise, without which the camera counts as frozen."""
    return [cv2.add(frame, _NOISE[number % 50 :][: SIZE[1]]) for number, frame in enumerate(frames)]


def empty(seconds=EMPTY_SECONDS, doorway=None):
    return filmed([room() if doorway is None else doorway] * round(seconds * FPS))


def live(bundle, photo, seconds=2, doorway=None):
    """The empty doorway, then the person."""
    return empty(doorway=doorway) + person(bundle, photo, seconds, doorway)


def printed(bundle, photo, seconds=3):
    """The empty doorway, then a print that fills the view."""
    return empty() + person(bundle, photo, seconds, room(1), depth=0)


def person(bundle, photo, seconds=2, doorway=None, depth=1.0, sway=1.0, centre=(320, 240), face_px=FACE_PX):
    """The photo's head and shoulders before the doorway. With no `depth` they are a cut-out."""
    picture, face = _portrait(bundle, photo)
    scale = face.size_px / face_px
    x, y = (_ACROSS - centre[0]) / face_px, (_DOWN - centre[1]) / face_px
    features = (face.landmarks - face.centre) / face.size_px
    bumps = [np.exp(-((x - across) ** 2 + (y - down) ** 2) / 0.02) for across, down in features.tolist()]
    relief = 2 * bumps[2] - bumps[0] - bumps[1] - bumps[3] - bumps[4]
    frames = []
    for number in range(round(seconds * FPS)):
        swing, nod = float(np.sin(0.7 * number)), float(np.cos(0.5 * number))
        moved_x, moved_y = x - 0.04 * sway * swing, y - 0.02 * sway * nod
        inside = np.maximum(
            1 - np.hypot(moved_x / 0.85, (moved_y + 0.05) / 1.1), 0.5 * (moved_y - 0.45 - moved_x**2 / 4)
        )
        share = np.clip(6 * inside, 0, 1)
        across = (moved_x + 0.012 * depth * swing * relief) * face_px * scale + float(face.centre[0])
        down = (moved_y + 0.008 * depth * nod * relief) * face_px * scale + float(face.centre[1])
        head = cv2.remap(picture, across, down, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        frames.append(cv2.blendLinear(head, room() if doorway is None else doorway, share, 1 - share))
    return filmed(frames)


def nuaa_take(shared, name, seconds=4):
    """A real live person, such as "0010_01_05_03", after their own empty room."""
    return nuaa_room(shared, name) + read_video(shared / f"data/nuaa/live/{name}.mp4")[: round(seconds * FPS)]


def nuaa_room(shared, name, seconds=EMPTY_SECONDS):
    return empty(seconds, cv2.imread(str(shared / f"data/nuaa/doorway/{name}.jpg")))


@cache
def _portrait(bundle, photo):
    picture = cv2.imread(str(photo))
    return picture, main_face(Detector(bundle).find_in_photo(picture), picture)
