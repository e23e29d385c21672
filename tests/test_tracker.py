"""The tracker on the real detector: whom it follows, and how little it works."""

from collections import Counter

import numpy as np
import pytest

from mgface_edge.domain import Frame
from mgface_edge.face.detector import Detector
from mgface_edge.face.tracker import Tracker
from support.cameras import EMPTY, standing, swaying


class Watch:
    def __init__(self, bundle):
        self.calls, self.now = Counter(), 100.0
        self._detector, self._tracker = Detector(bundle), Tracker(self)

    def detect(self, image):
        self.calls["whole"] += 1
        return self._detector.detect(image)

    def detect_near(self, image, face):
        self.calls["near"] += 1
        return self._detector.detect_near(image, face)

    def play(self, pictures):
        """The last scene."""
        for picture in pictures:
            self.now += 1 / 30
            scene = self._tracker.follow(Frame(picture, self.now))
        return scene


@pytest.fixture
def watch(bundle):
    return Watch(bundle)


def test_an_empty_doorway_is_searched_once_a_second_yet_a_face_is_found_in_its_first_frame(watch, portraits):
    noise = np.random.default_rng(0).normal(0, 4, (6, *EMPTY.shape))
    watch.play([(EMPTY + grain).astype(np.uint8) for grain in noise] * 15)
    assert watch.calls == {"whole": 3}
    assert watch.play([standing(portraits["Grace Hopper"])]).nearest


def test_a_face_that_stays_is_followed_without_searching_the_whole_picture(watch, portraits):
    detection = watch.play(swaying(standing(portraits["Grace Hopper"]), 30)).nearest
    assert watch.calls["whole"] <= 6
    assert detection.standing_since == detection.first_seen_at


def test_a_dark_frame_or_a_jump_keeps_the_track_but_counts_as_unsteady(watch, portraits):
    left, right = (standing(portraits["Grace Hopper"], centre=(x, 240)) for x in (150, 490))
    first = watch.play([left] * 3).nearest
    assert first.steady_since == first.first_seen_at
    for interruption in ([EMPTY * 0] * 10 + [left], [right]):
        detection = watch.play(interruption).nearest
        assert (detection.track, detection.steady_since) == (first.track, watch.now)
    assert watch.play([EMPTY] * 50 + [right]).nearest.track != first.track


def test_another_face_in_the_same_place_counts_as_unsteady_at_once(watch, portraits):
    face = watch.play([standing(portraits["Grace Hopper"])]).nearest.face
    other = watch.play([EMPTY, standing(portraits["Eileen Collins"])]).nearest.face
    scale = face.size_px / other.size_px
    centre = face.centre - scale * (other.centre - (320, 240))
    watch.play([standing(portraits["Grace Hopper"])] * 3)
    detection = watch.play([standing(portraits["Eileen Collins"], 480 * scale, centre)]).nearest
    assert detection.steady_since == watch.now


def test_the_nearer_of_two_faces_is_followed_and_one_who_steps_in_front_takes_over(watch, portraits):
    behind = standing(portraits["Eileen Collins"], 360, (160, 240))
    first = watch.play([behind] * 3).nearest
    scene = watch.play([standing(portraits["Grace Hopper"], 400, (480, 240), on=behind)] * 8)
    assert scene.tracks == {first.track, scene.nearest.track}
    assert scene.nearest.face.centre[0] > 320
