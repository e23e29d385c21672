"""QR passes through the door's camera."""

import cv2
import numpy as np
import pytest

from mgface_edge.camera.feed import Repeat
from mgface_edge.credentials import PassScanned
from mgface_edge.domain import Frame
from mgface_edge.readers import qr
from support.passes import held_up
from support.waiting import wait_for

CODE = "MGF1ABCDEFGHIJKLMNOPQRSTU"


@pytest.fixture
def doorway(portraits):
    return cv2.resize(cv2.imread(str(portraits["Grace Hopper"])), (640, 480))


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("condition", [{"metres": 0.4}, {"tilt_degrees": 45}, {"light": 0.15}, {"blur_pixels": 1.7}])
def test_a_pass_on_a_phone_is_read(doorway, rng, condition):
    assert sum(qr.read_passes(held_up(CODE, doorway, rng, **condition)) == {CODE} for _ in range(5)) >= 4


def test_other_codes_are_ignored(doorway, rng):
    assert not qr.read_passes(held_up("HTTPS://EXAMPLE.COM/MENU", doorway, rng))


def test_a_pass_counts_once_each_time_it_is_held_up(doorway, rng):
    shown, heard = held_up(CODE, doorway, rng), []
    scanner, passer_by = qr.PassScanner(heard.append), shown.copy()
    passer_by[:, :100] = 255
    # Held, lost for a frame, left in view for a minute, taken away, and held up again.
    for at, image in [(0, shown), (1, doorway), (1.5, shown), (30, shown), (60, passer_by), (61, doorway), (70, shown)]:
        scanner.scan(Frame(image, at))
    assert heard == [PassScanned(CODE, 0), PassScanned(CODE, 70)]


def test_a_still_doorway_is_not_decoded(doorway, rng, monkeypatch):
    decoded = []
    monkeypatch.setattr(qr, "read_passes", lambda image: decoded.append(image) or set())
    scanner = qr.PassScanner(print)
    for at in range(0, 100, 5):
        scanner.scan(Frame((doorway + rng.normal(0, 5, doorway.shape)).clip(0, 255).astype(np.uint8), at))
    assert len(decoded) == 1


def test_a_frozen_camera_does_not_make_a_pass_fresh(doorway, rng):
    shown, heard = held_up(CODE, doorway, rng), []
    with qr.scan_passes(heard.append) as scanner:
        for frame in (Frame(doorway, 1), None, Frame(shown, 2), Repeat(shown, 3)):
            scanner.offer(frame)
        assert wait_for(lambda: heard) == [PassScanned(CODE, 2)]
