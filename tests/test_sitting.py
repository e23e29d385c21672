"""`enroll --camera`. A video file, or a fake picamera2, stands in for the camera."""

import itertools
import time
from functools import partial

import cv2
import numpy as np
import pytest

from mgface_edge.errors import UserError
from mgface_edge.people.enrolment.faces import PhotoAnalyzer
from mgface_edge.people.enrolment.live_capture import capture, head_turn
from mgface_edge.people.enrolment.photos import read_photo
from mgface_edge.people.enrolment.prompts import PROMPTS
from support.cameras import EMPTY, PiScene, standing, swaying, write_video
from support.people import GRACE, home_bytes
from support.waiting import wait_for


def png(image):
    return cv2.imencode(".png", image)[1].tobytes()


def test_the_person_is_told_what_to_do(bundle, portraits):
    grace = read_photo(portraits[GRACE])
    images = itertools.chain([np.zeros_like(grace), cv2.resize(grace, None, fx=0.17, fy=0.17)], itertools.repeat(grace))
    said = []
    taken = capture(
        map(png, images), partial(head_turn, PhotoAnalyzer(bundle)), said.append, itertools.count(0, 0.5).__next__
    )
    assert said == ["Show your face to the camera", "Come closer", *PROMPTS]
    assert len(taken) == 3


def test_an_empty_doorway_is_given_up_on(bundle):
    frames = itertools.repeat(png(np.zeros((480, 640, 3), np.uint8)))
    with pytest.raises(UserError, match="no face was found"):
        capture(frames, partial(head_turn, PhotoAnalyzer(bundle)), print, itertools.count(0, 5).__next__)


def test_enrolment_opens_the_camera_itself(cli, home, portraits, tmp_path):
    camera = write_video(tmp_path / "camera.avi", swaying(standing(portraits[GRACE]), 20), fps=5)
    assert PROMPTS[0] in cli("enroll", "--camera", "--name", GRACE, "--source", camera).stderr
    assert cli.json_lines("identify", portraits[GRACE])[0]["match"] == GRACE


def test_a_running_door_lends_its_camera_opens_for_the_new_member_and_forgets_them_when_erased(
    cli, home, portraits, tmp_path, broker, listener
):
    scene, grace = PiScene(tmp_path), standing(portraits[GRACE])
    cli.start("run", "--source", "picamera", "--broker", broker.url, env=scene.env)
    wait_for((home / "control.sock").exists, "the daemon")
    scene.show(grace)
    cli("enroll", "--camera", "--name", GRACE)
    (member,) = cli.json("people", "list")
    assert member["looks"] >= 2

    def decision_on_her_return():
        scene.show(EMPTY)
        time.sleep(2.5)  # Long enough to end the approach.
        earlier = len(listener.settle().on("decision"))
        scene.show(grace)
        return listener.wait("decision", earlier + 1)[-1].json

    assert decision_on_her_return()["person_id"] == member["id"]
    cli("backup", tmp_path / "backup", input="while the daemon runs")
    cli("people", "erase", GRACE, "--yes")
    assert decision_on_her_return().items() >= {"granted": False, "person_id": None}.items()
    assert b"Hopper" not in home_bytes(home)
