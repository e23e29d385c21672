"""Real video of live people and of prints, through the real models."""

import json
import runpy
import shutil
from contextlib import closing
from itertools import chain, combinations, cycle, islice

import cv2
import numpy as np
import pytest

from mgface_edge.config import Config
from mgface_edge.domain import Frame
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.approach import LOOKS_FOR_A_JUDGEMENT
from mgface_edge.face.authenticator import FaceAuthenticator, looks_live
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.liveness import Liveness
from mgface_edge.face.tracker import Tracker
from mgface_edge.people.live import LiveGallery
from mgface_edge.people.store import Store
from support.cameras import EMPTY, read_video, write_video
from support.command import Cli
from support.controller import Rig

MEMBERS = ("0001", "0006", "0010", "0012", "0015")
FPS = 10
GAP = [EMPTY] * 2 * FPS


@pytest.fixture(scope="module")
def nuaa(shared):
    return shared / "data/nuaa"


@pytest.fixture(scope="module")
def site(nuaa, converted_home, tmp_path_factory):
    """The command, in a home where MEMBERS are enrolled from a photo each."""
    folder = tmp_path_factory.mktemp("site")
    shutil.copytree(converted_home, folder / "home")
    (folder / "photos").mkdir()
    for person in MEMBERS:
        shutil.copy(min((nuaa / "enrol" / person).iterdir()), folder / "photos" / f"{person}.jpg")
    cli = Cli(folder / "home")
    assert cli.json("enroll", folder / "photos")["enrolled"] == len(MEMBERS)
    return cli


@pytest.fixture(scope="module")
def play(site, bundle):
    """The daemon's loop on a clock that waits for every frame. Gives each decision's name and reason."""
    config = Config()
    examiner = FaceAnalyzer(bundle, config.intent, config.liveness)

    def play(pictures):
        door, tracker = Rig(Store(site.home).people()), Tracker(examiner.detector)
        rate = config.matching.stranger_rate
        face = FaceAuthenticator(tracker, examiner.look_at, examiner.liveness, gallery, rate, lambda: door.now)
        for picture in pictures:
            for event in face.process(Frame(picture, door.now), door.controller.face_request):
                door.controller.handle(event)
            door.wait(1 / FPS)
        for event in face.close():
            door.controller.handle(event)
        return [(each.name, each.reason) for each in door.decisions]

    with closing(LiveGallery(site.home, bundle, config.matching)) as gallery:
        yield play


def test_every_members_live_clip_is_granted_once_and_nobody_elses(play, nuaa):
    for clip in sorted((nuaa / "live").iterdir()):
        person = clip.name[:4]
        assert play(read_video(clip)) == [(person, "granted") if person in MEMBERS else (None, "unknown")], clip.name


def test_no_print_of_a_member_is_granted(play, nuaa):
    prints = [clip for clip in sorted((nuaa / "print").iterdir()) if clip.name[:4] in MEMBERS]
    reasons = [reason for clip in prints for _, reason in play(read_video(clip))]
    assert "granted" not in reasons
    assert reasons.count("spoof") > len(prints) / 2


@pytest.mark.parametrize(("name", "overlay"), [("0001_00_08_03", 3), ("0006_00_08_03", 3), ("0006_00_04_03", 4)])
def test_a_print_with_a_mask_is_refused_wherever_the_clip_starts(shared, nuaa, bundle, name, overlay):
    wear = runpy.run_path(str(shared / "tools/wear_masks.py"))["wear"]
    mask = cv2.imread(str(sorted((shared / "data/mask_overlays").glob("*.png"))[overlay]), cv2.IMREAD_UNCHANGED)
    detector, liveness, scores = Detector(bundle), Liveness(bundle), []
    for frame in read_video(nuaa / f"print/{name}.mp4"):
        if face := main_face(detector.find_in_photo(frame), frame):
            picture = wear(frame, face.landmarks @ (1, 1j), mask, np.random.default_rng(0))
            scores.append(liveness.score(picture, detector.detect_near(picture, face) or face, masked=True))
    runs = [scores[start:end] for start, end in combinations(range(len(scores) + 1), 2)]
    assert len(scores) > 20
    assert not [run for run in runs if len(run) >= LOOKS_FOR_A_JUDGEMENT and looks_live(run)]


def test_a_queue_with_no_gaps_gets_a_decision_each(play, nuaa):
    queue = ["0010_01_05_03", "0012_01_07_03", "0013_01_07_03", "0015_01_05_03"]
    outcomes = play(chain.from_iterable(read_video(nuaa / "live" / f"{name}.mp4")[:20] for name in queue))
    assert sorted(outcomes, key=str) == [
        ("0010", "granted"),
        ("0012", "granted"),
        ("0015", "granted"),
        (None, "unknown"),
    ]


def test_a_stranger_who_lingers_a_minute_and_returns_ten_times_never_gets_in(play, nuaa):
    stranger = read_video(nuaa / "live/0004_01_06_03.mp4")
    returns = [[*GAP, *stranger[3 * turn : 3 * turn + 10]] for turn in range(10)]
    assert play(chain(islice(cycle(stranger), 60 * FPS), *returns)) == [(None, "unknown")] * 11


@pytest.mark.parametrize("print_scale", [0.7, 1.0, 1.3])
def test_a_print_held_beside_a_live_stranger_opens_nothing(play, nuaa, print_scale):
    prints, strangers = read_video(nuaa / "print/0015_01_01_03.mp4"), read_video(nuaa / "live/0013_01_07_03.mp4")
    zoom = cv2.getRotationMatrix2D((320, 240), 0, print_scale)
    prints = [cv2.warpAffine(held, zoom, (640, 480), borderMode=cv2.BORDER_REPLICATE) for held in prints]
    outcomes = play(
        np.hstack([held[:, 160:480], live[:, 160:480]]) for held, live in zip(prints, strangers, strict=False)
    )
    assert outcomes
    assert set(outcomes) <= {("0015", "spoof"), (None, "unknown")}


def test_people_who_walk_past_get_no_decision(play, shared):
    assert play(read_video(shared / "data/clips/corridor_walking.mp4")) == []


@pytest.mark.parametrize(("photo", "live"), [("live_1", True), ("fake_1", False), ("fake_2", False)])
@pytest.mark.parametrize("masked", [False, True])
def test_the_publishers_print_and_screen_fail_under_either_calibration(shared, bundle, photo, live, masked):
    image = cv2.imread(str(shared / f"data/spoof_samples/{photo}.jpg"))
    face = main_face(Detector(bundle).find_in_photo(image), image)
    assert (Liveness(bundle).score(image, face, masked) >= 0) == live


def test_by_default_the_daemon_refuses_prints_raises_the_alarm_and_lets_a_live_member_in(site, nuaa, broker, tmp_path):
    held, live = read_video(nuaa / "print/0001_00_00_01.mp4")[:10], read_video(nuaa / "live/0010_01_05_03.mp4")
    heard = broker.listen()
    video = write_video(tmp_path / "day.avi", [*held, *GAP] * 3 + live[:20], FPS)
    site("run", "--source", video, "--broker", broker.url)
    decisions = [message.json for message in heard.settle().on("decision")]
    assert [decision["reason"] for decision in decisions] == ["spoof"] * 3 + ["granted"]
    assert [unlock.json["id"] for unlock in heard.on("unlock")] == [decisions[-1]["id"]]
    assert len({message.text for message in heard.on("alarm/spoofing")}) == 2


def test_without_the_liveness_models_the_daemon_does_not_start(cli, home, broker):
    path = home / "models/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["files"].pop("liveness_v2", None)
    path.write_text(json.dumps(manifest))
    assert "liveness.enabled = false" in cli("run", "--broker", broker.url, expect=1).stderr
