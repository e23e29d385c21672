"""A pass on a phone, as a door's 640x480 camera would see it."""

import cv2
import numpy as np

from mgface_edge.people.credentials import pass_png

FOCAL_PIXELS = 550  # a 60 degree lens
PASS_METRES = 0.06  # the picture's width on a phone, margin included


def held_up(code, background, rng, metres=0.25, tilt_degrees=0, light=1.0, blur_pixels=0.6, shake_pixels=0):
    """A BGR frame. The phone is anywhere near the middle and turned up to 30 degrees, and the sensor adds noise."""
    picture = cv2.imdecode(np.frombuffer(pass_png(code), np.uint8), cv2.IMREAD_GRAYSCALE)
    square = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]])
    x, y = ((square - 0.5) * PASS_METRES).T
    tilt, turn = np.radians(tilt_degrees), np.radians(rng.uniform(-30, 30))
    corners = np.stack([x * np.cos(tilt), y], 1) * (FOCAL_PIXELS / (metres + x * np.sin(tilt)))[:, None]
    corners = corners @ [[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]]
    corners += rng.uniform((220, 170), (420, 310))
    warp = cv2.getPerspectiveTransform(square * len(picture), np.float32(corners * 2))
    scene = cv2.resize(cv2.cvtColor(background, cv2.COLOR_BGR2GRAY), (1280, 960))
    cv2.warpPerspective(picture // 4 * 3 + 35, warp, (1280, 960), scene, borderMode=cv2.BORDER_TRANSPARENT)
    scene = cv2.GaussianBlur(cv2.resize(scene, (640, 480), interpolation=cv2.INTER_AREA), (0, 0), blur_pixels)
    scene = cv2.blur(scene, (max(shake_pixels, 1), 1)) * light + rng.normal(0, 3, scene.shape)
    return cv2.cvtColor(scene.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2BGR)
