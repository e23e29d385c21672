"""The doorway, depth and posters on drawn scenes, with the real detector. They need no research data."""

import json
import math
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mgface_edge.credentials import FaceCredential, FaceRequest
from mgface_edge.domain import Candidate, Frame, Match
from mgface_edge.events import Alarm, Prompt
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.approach_settings import IntentSettings, LivenessSettings
from mgface_edge.face.authenticator import FaceAuthenticator
from mgface_edge.face.cues import CueMeter, nose_parallax
from mgface_edge.face.detector import Detector
from mgface_edge.face.doorway import Doorway, check_view
from mgface_edge.face.scene import Scene
from support import scenes
from support.cameras import EMPTY, write_video
from support.scenes import FPS, empty, filmed, room

ANYONE = SimpleNamespace(match=lambda features: Match("global", False, (Candidate("member", 1),), 0))
FOOLED_NETWORKS = SimpleNamespace(border_score=lambda *_: 9.0, paper_score=lambda *_: 9.0)


class Door:
    """Every face is a member's and fools the networks, so only the other cues keep it shut."""

    def __init__(self, bundle, home=None):
        analyzer = FaceAnalyzer(bundle, IntentSettings(), LivenessSettings(enabled=False))
        self.doorway, self.now, self.events = Doorway(home), 0.0, []
        analyzer.cues = CueMeter(FOOLED_NETWORKS, self.doorway)
        self._face = FaceAuthenticator(analyzer, ANYONE, 1, lambda: self.now)

    def play(self, frames):
        """The first outcome, or "prompt" for a face that is only asked."""
        before = len(self.events)
        for image in frames:
            self.now += 1 / FPS
            self.events += self._face.process(Frame(image, self.now), FaceRequest())
            if answers := [event for event in self.events[before:] if isinstance(event, FaceCredential)]:
                return answers[0].refusal or "granted"
        return "prompt" if any(isinstance(event, Prompt) for event in self.events[before:]) else None

    @property
    def tamper_alarms(self):
        return [event.active for event in self.events if isinstance(event, Alarm) and event.name == "camera_tamper"]


@pytest.fixture
def person(bundle, portraits):
    return lambda *arguments, **how: scenes.person(bundle, portraits["Eileen Collins"], *arguments, **how)


@pytest.fixture
def door(bundle, tmp_path):
    door = Door(bundle, tmp_path)
    door.play(empty())
    assert door.doorway.state == "known"
    return door


def shaken(frame):
    return np.roll(frame, (9, -14), (0, 1))


CAMERAS = {
    "as learned": np.asarray,
    "dusk": lambda frame: frame // 3,
    "lights on": lambda frame: cv2.convertScaleAbs(frame, alpha=1.15, beta=10),
    "night mode": lambda frame: cv2.cvtColor(frame[..., 2], cv2.COLOR_GRAY2BGR),
    "shaken": shaken,
}


@pytest.mark.parametrize("camera", CAMERAS)
def test_a_live_face_in_the_known_doorway_opens(door, person, camera):
    assert door.play(map(CAMERAS[camera], empty(3) + person(1.2))) == "granted"
    assert door.tamper_alarms == [False]


@pytest.mark.parametrize("depth", [0, 1], ids=["print", "video"])
def test_a_picture_that_brings_its_own_room_is_a_spoof(door, person, depth):
    assert door.play(person(2.5, room(1), depth)) == "spoof"


def jerked(frames):
    return [cv2.blur(frame, (1 + 4 * (number % 3), 1)) for number, frame in enumerate(frames)]


def bent(frames):
    down, across = np.mgrid[:480, :640].astype(np.float32)
    bulge = np.clip(1 - ((across - 320) / 130) ** 2, 0, 1)
    return [
        cv2.remap(frame, across + 7 * math.sin(n) * bulge, down + 4 * math.cos(n) * bulge, cv2.INTER_CUBIC)
        for n, frame in enumerate(frames)
    ]


@pytest.mark.parametrize("handled", [list, jerked, bent])
def test_a_cut_out_in_the_real_doorway_is_only_ever_asked(door, person, handled):
    assert door.play(handled(person(3, depth=0))) == "prompt"


def test_a_plain_wall_is_no_evidence_either_way(bundle, person):
    door = Door(bundle)
    assert door.play(empty(doorway=EMPTY) + person(2.2, EMPTY)) == "prompt"
    assert door.doorway.state == "plain"
    assert "plain surface" in check_view(EMPTY)
    assert check_view(room()) is None


def test_a_video_that_plays_from_the_first_start_teaches_nothing(bundle, person):
    door = Door(bundle)
    assert door.play(person(2.2)) == "prompt"
    assert door.doorway.state == "learning"


@pytest.mark.parametrize("trick", ["held up", "lens covered first", "power cut"])
def test_a_picture_of_an_empty_room_is_not_learned_and_raises_the_tamper_alarm(bundle, door, person, tmp_path, trick):
    if trick == "power cut":
        door = Door(bundle, tmp_path)
    if trick == "lens covered first":
        door.play(empty(5, EMPTY * 0))
    assert door.play(empty(8, room(1)) + person(2.2, room(1))) == "prompt"
    assert door.tamper_alarms == [False, True]
    door.play(empty(2))
    door.play(empty(3))
    assert door.tamper_alarms == [False, True, False]


def test_a_picture_that_is_slid_in_slowly_is_not_learned(bundle, person):
    doorway, now = Doorway(), 0
    for edge in [0, *range(0, 641, 80)]:
        for image in empty(1, np.hstack([room(1)[:, :edge], room()[:, edge:]])):
            doorway.watch(Frame(image, now := now + 1), Scene(now))
    image = person(0.1, room(1))[0]
    assert (doorway.around(image, Detector(bundle).detect(image)[0]).near or 0) < 0.1


def test_furniture_is_taken_in_once_it_has_stood_an_hour(bundle, person, tmp_path):
    moved = room().copy()
    moved[60:340, 140:500] = room(1)[60:340, 140:500]
    image = person(0.1, moved)[0]
    face, doorway, seen = Detector(bundle).detect(image)[0], Doorway(tmp_path), []
    for start, picture in ((0, room()), (10, moved), (3700, moved), (7400, moved)):
        for second, frame in enumerate(empty(0.8, picture)):
            doorway.watch(Frame(frame, start + second), Scene(start + second))
        seen.append(doorway.around(image, face).near > 0.5)
    assert seen == [False, False, False, True]
    assert Doorway(tmp_path).around(image, face).near > 0.5


def test_after_a_real_move_an_admin_confirms_the_new_view(door, person):
    door.play(empty(4, room(1)))
    assert door.doorway.state == "changed"
    door.doorway.relearn()
    assert door.play(empty(2, room(1)) + person(1.2, room(1))) == "granted"
    assert door.tamper_alarms == [False, True, False]


def test_a_damaged_file_is_not_replaced_by_whatever_shows(bundle, tmp_path):
    (tmp_path / "doorway.npz").write_bytes(b"PK\3\4 cut short")
    door = Door(bundle, tmp_path)
    door.play(empty())
    assert door.tamper_alarms == [True]


def test_a_poster_gets_no_decision_blocks_nobody_and_is_not_stored(bundle, portraits, person, tmp_path):
    wall = scenes.person(bundle, portraits["Grace Hopper"], 0.1, centre=(110, 200), face_px=150)[0]
    door = Door(bundle, tmp_path)
    assert door.play(empty(2, wall)) is None
    assert door.doorway.state == "known"
    assert door.play(empty(2, wall) + person(1.2, wall, centre=(440, 240), face_px=110)) == "granted"
    with np.load(tmp_path / "doorway.npz") as stored:
        assert not stored["edges"][:, 32:68, 12:44].any()


def test_turning_a_flat_picture_does_not_answer_a_prompt(bundle, person):
    image = person(0.1)[0]
    face = Detector(bundle).detect(image)[0]
    slanted = replace(face, landmarks=face.landmarks @ np.array([[0.6, 0.1], [0.2, 1]]))
    assert nose_parallax(slanted) == pytest.approx(nose_parallax(face))


def test_spoof_test_reports_each_kind_and_names_what_it_cannot_play(cli, home, shared, person, tmp_path):
    folder, live = tmp_path / "recordings", scenes.nuaa_take(shared, "0010_01_05_03", 2)
    for name, frames in {"live/1": live, "live/2": live[20:], "replay/1": empty(1) + live[20:]}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_video(folder / f"{name}.avi", filmed(frames), FPS)
    rows = json.loads(cli("spoof-test", folder, "--json").stdout)
    assert [(row["kind"], row["metric"], row["errors"], row["interval"]) for row in rows] == [
        ("live", "BPCER", 1, [9.5, 90.5]),
        ("replay", "APCER", 0, [0, 79.3]),
    ]
    (folder / "live/1.avi").write_text("not a video")
    assert "Cannot play" in cli("spoof-test", folder, expect=1).stderr
    assert "no folders of videos" in cli("spoof-test", tmp_path / "none", expect=2).stderr
