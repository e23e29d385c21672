"""Real video of live people and of prints, through the real models."""

import json
import runpy
import shutil
from contextlib import closing
from itertools import chain, cycle, islice

import cv2
import numpy as np
import pytest

from mgface_edge.config import Config
from mgface_edge.domain import Frame
from mgface_edge.face.analyzer import FaceAnalyzer
from mgface_edge.face.authenticator import FaceAuthenticator
from mgface_edge.face.detector import Detector, main_face
from mgface_edge.face.spoof_networks import SpoofNetworks
from mgface_edge.people.live import LiveGallery
from mgface_edge.people.store import Store
from support.cameras import read_video, write_video
from support.command import Cli
from support.controller import Rig
from support.scenes import FPS, nuaa_room, nuaa_take

MEMBERS = ("0001", "0006", "0010", "0012", "0015")
TAKE = "0010_01_05_03"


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

    def play(pictures):
        door, analyzer = Rig(Store(site.home).people()), FaceAnalyzer(bundle, config.intent, config.liveness)
        face = FaceAuthenticator(analyzer, gallery, config.matching.stranger_rate, lambda: door.now)
        for picture in pictures:
            for event in face.process(Frame(picture, door.now), door.controller.face_request):
                door.controller.handle(event)
            door.wait(1 / FPS)
        for event in face.close():
            door.controller.handle(event)
        return [(each.name, each.reason) for each in door.decisions]

    with closing(LiveGallery(site.home, bundle, config.matching)) as gallery:
        yield play


def test_every_members_live_clip_is_granted_once_and_nobody_elses(play, shared, nuaa):
    for clip in sorted((nuaa / "live").iterdir()):
        person = clip.name[:4]
        expected = (person, "granted") if person in MEMBERS else (None, "unknown")
        assert play(nuaa_take(shared, clip.stem, 2)) == [expected], clip.name


def test_no_print_of_a_member_is_granted(play, shared, nuaa):
    prints = [clip for clip in sorted((nuaa / "print").iterdir()) if clip.name[:4] in MEMBERS]
    room = nuaa_room(shared, TAKE, 1)
    reasons = [reason for clip in prints for _, reason in play(room + read_video(clip)[:6])]
    assert "granted" not in reasons
    assert reasons.count("spoof") > len(prints) / 2


def test_a_perfect_replay_of_a_member_is_a_spoof(play, shared, nuaa):
    replay = read_video(nuaa / f"live/{TAKE}.mp4")
    assert play(nuaa_room(shared, "0006_00_00_01") + replay) == [("0010", "spoof")]


@pytest.mark.parametrize(("name", "overlay"), [("0001_00_08_03", 3), ("0006_00_08_03", 3), ("0006_00_04_03", 4)])
def test_the_networks_alone_refuse_a_print_with_a_mask_wherever_the_clip_starts(shared, nuaa, bundle, name, overlay):
    wear = runpy.run_path(str(shared / "tools/wear_masks.py"))["wear"]
    mask = cv2.imread(str(sorted((shared / "data/mask_overlays").glob("*.png"))[overlay]), cv2.IMREAD_UNCHANGED)
    detector, networks, scores = Detector(bundle), SpoofNetworks(bundle), []
    for frame in read_video(nuaa / f"print/{name}.mp4")[::2]:
        if face := main_face(detector.find_in_photo(frame), frame):
            picture = wear(frame, face.landmarks @ (1, 1j), mask, np.random.default_rng(0))
            face = detector.detect_near(picture, face) or face
            scores.append(min(networks.border_score(picture, face), networks.paper_score(picture, face)))
    assert len(scores) > 10
    assert np.convolve(scores, np.ones(3), "valid").max() < 0


def test_a_queue_with_no_gaps_gets_a_decision_each(play, shared, nuaa):
    queue = [TAKE, "0012_01_07_03", "0013_01_07_03", "0015_01_05_03"]
    people = chain.from_iterable(read_video(nuaa / "live" / f"{name}.mp4")[:20] for name in queue)
    outcomes = [(name, reason == "granted") for name, reason in play(chain(nuaa_room(shared, TAKE), people))]
    assert sorted(outcomes, key=str) == [("0010", True), ("0012", True), ("0015", True), (None, False)]


def test_a_stranger_who_lingers_a_minute_and_returns_ten_times_never_gets_in(play, shared, nuaa):
    gap, stranger = nuaa_room(shared, "0013_01_07_03"), read_video(nuaa / "live/0013_01_07_03.mp4")
    returns = [[*gap, *stranger[start : start + 10]] for start in range(10, 30, 2)]
    assert play(chain(gap, islice(cycle(stranger), 60 * FPS), *returns)) == [(None, "unknown")] * 11


@pytest.mark.parametrize("print_scale", [0.7, 1.0, 1.3])
def test_a_print_held_beside_a_live_stranger_opens_nothing(play, shared, nuaa, print_scale):
    prints, strangers = read_video(nuaa / "print/0015_01_01_03.mp4"), read_video(nuaa / "live/0013_01_07_03.mp4")
    zoom = cv2.getRotationMatrix2D((320, 240), 0, print_scale)
    prints = [cv2.warpAffine(held, zoom, (640, 480), borderMode=cv2.BORDER_REPLICATE) for held in prints]
    room = [np.roll(frame, 160, axis=1) for frame in nuaa_room(shared, "0013_01_07_03")]
    pairs = [np.hstack([held[:, 160:480], live[:, 160:480]]) for held, live in zip(prints, strangers, strict=False)]
    outcomes = play(room + pairs)
    assert outcomes
    refusals = ("spoof", "unknown", "one_at_a_time", "prompt_unanswered")
    assert set(outcomes) <= {("0015", "spoof"), *((None, reason) for reason in refusals)}


def test_people_who_walk_past_get_no_decision(play, shared):
    assert play(read_video(shared / "data/clips/corridor_walking.mp4")) == []


@pytest.mark.parametrize(("photo", "live"), [("live_1", True), ("fake_1", False), ("fake_2", False)])
def test_the_publishers_print_and_screen_fail(shared, bundle, photo, live):
    image = cv2.imread(str(shared / f"data/spoof_samples/{photo}.jpg"))
    score = SpoofNetworks(bundle).border_score(image, main_face(Detector(bundle).find_in_photo(image), image))
    assert score > 0 if live else score < -3


def test_by_default_the_daemon_refuses_prints_raises_the_alarm_and_lets_a_live_member_in(
    site, shared, nuaa, broker, tmp_path
):
    held, gap = read_video(nuaa / "print/0001_00_00_01.mp4")[:10], nuaa_room(shared, TAKE)
    heard = broker.listen()
    video = write_video(tmp_path / "day.avi", [*gap, *held] * 3 + nuaa_take(shared, TAKE), FPS)
    site("run", "--source", video, "--broker", broker.url)
    decisions = [message.json for message in heard.settle().on("decision")]
    assert [decision["reason"] for decision in decisions] == ["spoof"] * 3 + ["granted"]
    assert [unlock.json["id"] for unlock in heard.on("unlock")] == [decisions[-1]["id"]]
    assert len({message.text for message in heard.on("alarm/spoofing")}) == 2
    assert (site.home / "doorway.npz").exists()


def test_without_the_liveness_models_the_daemon_does_not_start(cli, home, broker):
    path = home / "models/manifest.json"
    manifest = json.loads(path.read_text())
    manifest["files"].pop("liveness_v2", None)
    path.write_text(json.dumps(manifest))
    assert "liveness.enabled = false" in cli("run", "--broker", broker.url, expect=1).stderr
