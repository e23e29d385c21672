"""Each kind of camera, and what the feed does when one misbehaves."""

import os
import queue
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from itertools import islice
from types import SimpleNamespace

import cv2
import numpy as np
import psutil
import pytest
import trustme

from mgface_edge.camera.choose import open_source, with_stable_name
from mgface_edge.camera.exposure import FaceExposure
from mgface_edge.camera.feed import Feed, Repeat, open_feed
from mgface_edge.camera.framing import likely_aspect_ratio, reframe
from mgface_edge.camera.settings import CameraSettings
from mgface_edge.camera.source import CameraLost
from mgface_edge.errors import UserError
from support.cameras import EMPTY, Picamera2, PiScene, standing, write_video
from support.rtsp import RtspCamera
from support.waiting import wait_for


def picture(number):
    return np.random.default_rng(number).integers(0, 256, (48, 64, 3), np.uint8)


class Wired:
    """A camera that gives what the test sends, and blocks meanwhile. Time moves when the test says."""

    def __init__(self, **settings):
        self.now, self.lines, self.reads = 0.0, [], 0
        self.feed = Feed(CameraSettings(source="0", **settings), self._open, lambda: self.now)
        self.feed.open()
        self.frames = iter(self.feed)
        assert next(self.frames) is None

    def _open(self):
        line = queue.Queue()

        def read():
            self.reads += 1
            if (image := line.get()) is CameraLost:
                raise CameraLost
            return image

        self.lines.append(line)
        return SimpleNamespace(read=read, close=lambda: None)

    def send(self, image, after_seconds=0.03):
        wait_for(lambda: self.reads >= len(self.lines))
        self.now += after_seconds
        reads = self.reads
        self.lines[-1].put(image)
        wait_for(lambda: self.reads > reads)

    def close(self):
        self.feed.stop()
        for line in self.lines:
            line.put(None)
        self.feed.close()


@pytest.fixture
def camera():
    with closing(Wired()) as wired:
        yield wired


def test_slow_work_gets_the_newest_frame_and_not_a_queue(camera):
    for number in range(50):
        camera.send(picture(number))
    frame = next(camera.frames)
    assert np.array_equal(frame.image, picture(49))
    assert frame.captured_at == camera.now
    assert next(camera.frames) is None


def test_a_blocked_camera_is_a_fault_and_is_opened_again(camera):
    camera.send(picture(0))
    next(camera.frames)
    reads, camera.now = camera.reads, camera.now + 6
    assert next(camera.frames) is None
    assert camera.feed.fault == "camera_silent"
    wait_for(lambda: camera.reads > reads)
    camera.lines[0].put(picture(1))  # the blocked read returns at last, with an old picture
    assert next(camera.frames) is None
    camera.send(picture(2))
    assert np.array_equal(next(camera.frames).image, picture(2))
    assert camera.feed.fault is None


def test_a_driver_that_hangs_for_good_ends_the_daemon_so_that_it_is_restarted(camera):
    with pytest.raises(UserError, match="driver hangs"):
        for _ in islice(camera.frames, 10):
            camera.now += 6


def test_a_hung_read_that_keeps_the_camera_busy_ends_the_daemon_too(camera):
    def busy():
        raise UserError("The camera is busy", "Wait.")

    camera.feed._open_camera = busy
    with pytest.raises(UserError, match="driver hangs"):
        for _ in islice(camera.frames, 3):
            camera.now += 6


def test_a_frozen_camera_gives_no_evidence_and_is_a_fault(camera):
    camera.send(picture(0))
    assert not isinstance(next(camera.frames), Repeat)
    for _ in range(3):
        camera.send(picture(0), after_seconds=2)
        assert isinstance(next(camera.frames), Repeat)
    assert camera.feed.fault == "camera_frozen"
    wait_for(lambda: len(camera.lines) == 2)


def test_an_unlit_doorway_is_no_fault(camera):
    for _ in range(5):
        camera.send(picture(0) * 0, after_seconds=2)
        next(camera.frames)
    assert camera.feed.fault is None


def test_an_unplugged_camera_is_opened_again(camera):
    camera.send(CameraLost)
    camera.send(picture(1))
    assert np.array_equal(next(camera.frames).image, picture(1))


def test_a_picture_for_enrolment_is_one_taken_after_the_request(camera):
    camera.send(picture(0))
    given = []
    asker = threading.Thread(target=lambda: given.append(camera.feed.next_picture()))
    asker.start()
    wait_for(lambda: camera.send(picture(camera.reads)) or given)
    assert not np.array_equal(given[0], picture(0))


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
@pytest.mark.parametrize("mirror", [False, True])
def test_a_camera_mounted_sideways_or_mirrored_gives_an_upright_picture(rotation, mirror):
    with closing(Wired(rotation=rotation, mirror=mirror)) as camera:
        camera.send(np.rot90(picture(0)[:, ::-1] if mirror else picture(0), rotation // 90).copy())
        assert np.array_equal(next(camera.frames).image, picture(0))


@pytest.fixture
def pi(tmp_path, monkeypatch):
    scene = PiScene(tmp_path)
    monkeypatch.setenv("FAKE_PI_SCENE", str(scene.folder))
    monkeypatch.setitem(sys.modules, "picamera2", SimpleNamespace(Picamera2=Picamera2))
    return scene


def test_one_picture_comes_out_of_a_file_and_a_pi_camera_with_the_same_colours(pi, portraits, tmp_path):
    scene = standing(portraits["Eileen Collins"])
    pi.show(scene)
    for source in ("picamera", str(write_video(tmp_path / "one.avi", [scene], codec="FFV1"))):
        with open_feed(CameraSettings(source=source)) as feed:
            assert np.array_equal(next(filter(None, feed)).image[1:], scene[1:])


def test_a_usb_camera_gives_the_same_colours(tmp_path, monkeypatch):
    video, real = write_video(tmp_path / "one.avi", [picture(0)], codec="FFV1"), cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda *_: real(str(video)))  # OpenCV gives BGR from V4L2 too
    with closing(open_source(CameraSettings(source="0"))) as camera:
        assert np.array_equal(camera.read(), picture(0))


def test_a_usb_camera_named_by_its_number_is_followed_by_its_stable_name(tmp_path, monkeypatch):
    monkeypatch.setattr("mgface_edge.camera.choose.BY_ID", tmp_path)
    (link := tmp_path / "usb-Webcam-video-index0").symlink_to("/dev/video42")
    named = [with_stable_name(CameraSettings(source=source)).source for source in ("42", "/dev/video42", "43", "auto")]
    assert named == [str(link), str(link), "43", "auto"]


@pytest.mark.parametrize(("fault", "message"), [("unplugged", "No Pi camera"), ("busy", "nothing else uses it")])
def test_a_pi_camera_that_cannot_start_says_why(pi, fault, message):
    pi.fail(fault)
    before = psutil.Process().num_fds()
    for _ in range(50):
        with pytest.raises(UserError, match=message):
            open_source(CameraSettings(source="picamera"))
    assert psutil.Process().num_fds() < before + 25


def test_a_pi_camera_exposes_for_a_dark_face_and_leaves_a_lit_one_alone(pi):
    box, scene = np.array([270.0, 180, 100, 120]), EMPTY * 2
    scene[180:300, 270:370] = 45
    pi.show(scene)
    with open_feed(CameraSettings(source="picamera")) as feed:
        frames = filter(None, feed)
        wait_for(lambda: feed.expose_for(image := next(frames).image, box) or image[240, 320, 0] >= 70)
    exposure = FaceExposure()
    exposure.meter(EMPTY, box, now=0)
    assert exposure.stops(0) == 0
    exposure.meter(scene, box, now=1)
    assert (exposure.stops(2), exposure.stops(60)) == (0.5, 0)


def test_picamera2_under_the_wrong_numpy_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "picamera2.py").write_text("raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(UserError, match="numpy<2"):
        open_source(CameraSettings())


@pytest.mark.parametrize("name", ["door 100%d.avi", "concat:José.avi", "caf\udce9.avi"])
def test_a_video_plays_to_its_end_whatever_its_name(tmp_path, monkeypatch, name):
    write_video(tmp_path / "video.avi", [picture(number) for number in range(3)], codec="FFV1").rename(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    with open_feed(CameraSettings.model_construct(source=name)) as feed:
        assert np.array_equal(list(filter(None, feed))[-1].image, picture(2))


def test_bookworms_opencv_opens_a_camera_too(older_libraries, tmp_path):
    play = "import sys; from mgface_edge.camera.capture import *; print(VideoFile(Path(sys.argv[1])).read().shape)"
    command = [sys.executable, "-c", play, write_video(tmp_path / "one.avi", [picture(0)])]
    assert subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(older_libraries)}) == b"(48, 64, 3)\n"


@pytest.fixture
def stream(tmp_path):
    (tmp_path / "password").write_text("p@ss/w#rd\n")
    with RtspCamera(picture(0), "door:p@ss/w#rd") as camera:
        source = f"rtsp://door@127.0.0.1:{camera.server_address[1]}/main"
        yield camera, CameraSettings(source=source, password_file=tmp_path / "password")


def test_a_stream_logs_in_and_gives_the_same_colours(stream):
    with open_feed(stream[1]) as feed:
        assert np.array_equal(next(filter(None, feed)).image, picture(0))


def test_a_stream_that_falls_behind_counts_as_lost(stream):
    camera, settings = stream
    camera.lagging = True
    with closing(open_source(settings)) as source, pytest.raises(CameraLost):
        for _ in range(200):
            source.read()


def test_a_streams_wrong_password_is_printed_nowhere(stream, capfd):
    stream[1].password_file.write_text("hunter2")
    with pytest.raises(UserError, match="login") as refusal:
        open_source(stream[1])
    assert "hunter2" not in f"{refusal.value}{capfd.readouterr()}"


@pytest.mark.parametrize("scheme", ["http", "https", "rtsps"])
def test_mjpeg_and_tls_work_and_only_the_cameras_own_certificate_is_trusted(stream, tmp_path, scheme):
    scene, ca, tls = (
        np.full((48, 64, 3), (200, 100, 20), np.uint8),
        trustme.CA(),
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER),
    )
    own = ca.issue_cert("unifi.local")
    own.configure_cert(tls)
    for name, pem in {
        "own": own.cert_chain_pems[0],
        "other": ca.issue_cert("127.0.0.1").cert_chain_pems[0],
        "ca": ca.cert_pem,
    }.items():
        (tmp_path / name).write_bytes(pem.bytes().replace(b"\n", b"\r\n"))
    with RtspCamera(scene, "door:p@ss/w#rd", None if scheme == "http" else tls) as camera:
        source = f"{scheme}://door@127.0.0.1:{camera.server_address[1]}/main"
        settings = CameraSettings(source=source, password_file=stream[1].password_file)
        if scheme != "http":
            for file in (None, tmp_path / "other", tmp_path / "ca"):  # the CA vouches for another name
                with pytest.raises(UserError, match=r"certificate that can't be trusted.*camera\.certificate_file"):
                    open_source(settings.model_copy(update={"certificate_file": file}))
            settings = settings.model_copy(update={"certificate_file": tmp_path / "own"})
        with open_feed(settings) as feed:
            assert np.allclose(next(filter(None, feed)).image, scene, atol=4)


def test_a_half_width_picture_is_noticed_and_restored_before_the_region_is_cut():
    squeezed = np.zeros((540, 480, 3), np.uint8)
    squeezed[:, 240:] = 255
    assert likely_aspect_ratio(squeezed, CameraSettings()) == "16:9"
    assert not any(
        likely_aspect_ratio(np.zeros(shape), CameraSettings()) for shape in [(480, 640), (640, 480), (960, 540)]
    )
    assert reframe(squeezed, CameraSettings(aspect_ratio="16:9")).shape == (540, 960, 3)
    right = reframe(squeezed, CameraSettings(aspect_ratio="16:9", region=(0.6, 0.5, 1, 1)))
    assert (right.shape, right.min()) == ((270, 384, 3), 255)


@pytest.mark.parametrize(
    "wrong",
    [
        {"aspect_ratio": "16:0"},
        {"aspect_ratio": "9999:1"},
        {"region": (0, 0, 640, 480)},
        {"region": (0.5, 0, 0.5, 1)},
        {"source": "rtsp://camera/main", "certificate_file": "camera.pem"},
        {"source": "rtsps://camera:99999/main"},
    ],
)
def test_a_setting_that_cannot_work_is_refused(wrong):
    with pytest.raises(ValueError, match="Value error"):
        CameraSettings(**wrong)
