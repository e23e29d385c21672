"""The share of single 640x480 frames in which a pass on a phone is read, and what scanning costs. Synthetic frames."""

import sys
import time
from pathlib import Path

import cv2
import numpy as np

from mgface_edge.demo.portraits import find_portraits
from mgface_edge.domain import Frame
from mgface_edge.people.credentials import new_pass_code
from mgface_edge.readers.qr import PassScanner, read_passes

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.passes import held_up

FRAMES = 100
CONDITIONS = {
    "25 cm": {},
    "40 cm": {"metres": 0.4},
    "50 cm": {"metres": 0.5},
    "60 cm": {"metres": 0.6},
    "tilted 45 degrees": {"tilt_degrees": 45},
    "tilted 60 degrees": {"tilt_degrees": 60},
    "dim, 15% of the light": {"light": 0.15},
    "dim, 8% of the light": {"light": 0.08},
    "blurred, sigma 1.5 px": {"blur_pixels": 1.5},
    "blurred, sigma 2 px": {"blur_pixels": 2},
    "blurred, sigma 2.5 px": {"blur_pixels": 2.5},
    "shaken, 6 px": {"shake_pixels": 6},
    "30 degrees, 25% and 1.2 px": {"tilt_degrees": 30, "light": 0.25, "blur_pixels": 1.2},
}


def cpu_ms(work, times=200):
    began = time.process_time()
    for _ in range(times):
        work()
    return (time.process_time() - began) / times * 1000


if __name__ == "__main__":
    cv2.setNumThreads(1)
    rng, background = np.random.default_rng(0), cv2.imread(str(find_portraits()["Grace Hopper"]))
    for name, condition in CONDITIONS.items():
        codes = [new_pass_code() for _ in range(FRAMES)]
        found = [read_passes(held_up(code, background, rng, **condition)) for code in codes]
        wrong = sum(bool(read - {code}) for code, read in zip(codes, found, strict=True))
        print(f"{name}: {sum(map(bool, found)) - wrong} of {FRAMES} read, {wrong} misread")
    empty, scanner = cv2.resize(background, (640, 480)), PassScanner(print)
    scanner.scan(Frame(empty, 0))
    print(f"a changing picture with no pass: {cpu_ms(lambda: read_passes(empty)):.2f} ms of CPU, 5 times a second")
    print(f"an idle door: {cpu_ms(lambda: scanner.scan(Frame(empty, 60))):.2f} ms of CPU, 5 times a second")
