"""`enroll --camera`. A video file stands in for the camera."""

import itertools

import cv2
import numpy as np
import pytest

from mgface_edge.domain import Frame
from mgface_edge.enrolment.faces import Studio
from mgface_edge.enrolment.photos import read_photo
from mgface_edge.enrolment.sitting import PROMPTS, sit
from mgface_edge.errors import UserError
from support.people import GRACE, names
from support.waiting import wait_for


def film(portrait, file, seconds):
    image = read_photo(portrait)
    writer = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"MJPG"), 5, image.shape[1::-1])
    for number in range(5 * seconds):
        writer.write(np.roll(image, number % 9, axis=1))
    writer.release()
    return file


def test_the_sitter_is_told_what_to_do(bundle, portraits):
    grace = read_photo(portraits[GRACE])
    images = itertools.chain([np.zeros_like(grace), cv2.resize(grace, None, fx=0.17, fy=0.17)], itertools.repeat(grace))
    said = []
    plan = sit(
        (Frame(image, 0) for image in images), Studio(bundle), GRACE, said.append, itertools.count(0, 0.5).__next__
    )
    assert said == ["Show your face to the camera", "Come closer", *PROMPTS]
    assert len(plan.applicants[0].photos) == 3


def test_an_empty_doorway_is_given_up_on(bundle):
    frames = itertools.repeat(Frame(np.zeros((480, 640, 3), np.uint8), 0))
    with pytest.raises(UserError, match="no face was found"):
        sit(frames, Studio(bundle), GRACE, print, itertools.count(0, 5).__next__)


def test_enrolment_opens_the_camera_itself(cli, home, portraits, tmp_path):
    camera = {"MGFACE_CAMERA__SOURCE": film(portraits[GRACE], tmp_path / "camera.avi", 2)}
    assert PROMPTS[0] in cli("enroll", "--camera", "--name", GRACE, env=camera).stderr
    assert cli.json_lines("identify", portraits[GRACE])[0]["match"] == GRACE


def test_enrolment_borrows_the_daemons_camera(cli, home, portraits, tmp_path, broker):
    video = film(portraits[GRACE], tmp_path / "camera.avi", 120)
    cli.start("run", "--source", video, "--broker", broker.url, env={"MGFACE_LIVENESS__ENABLED": "false"})
    wait_for((home / "control.sock").exists, "the daemon")
    cli("enroll", "--camera", "--name", GRACE, env={"MGFACE_CAMERA__SOURCE": tmp_path / "no such camera"})
    assert names(home) == [GRACE]
    assert cli.json("people", "list")[0]["looks"] >= 2
